const MARGIN = 8;

/** Put an open popover under its anchor, or above it where there is no room, inside the viewport. */
export function placeNear(
  popover: HTMLElement,
  anchor: Element,
  side: "left" | "right" = "left",
): void {
  const at = anchor.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = popover;
  const left = side === "left" ? at.left : at.right - width;
  const fitsBelow = at.bottom + height + 2 * MARGIN < innerHeight;
  popover.style.left = `${Math.max(MARGIN, Math.min(left, innerWidth - width - MARGIN))}px`;
  popover.style.top = `${Math.max(MARGIN, fitsBelow ? at.bottom + 6 : at.top - height - 6)}px`;
}

/** Props that make an element explain itself on hover and on focus. */
export function explained(...lines: (string | false | null)[]) {
  return { tabIndex: 0, "aria-description": lines.filter(Boolean).join("\n") };
}

/** Show explanations in the top layer, where no notebook output can clip them. */
export function attachExplanations(root: HTMLElement): HTMLElement {
  const tip = Object.assign(document.createElement("div"), {
    className: "floating tip",
    popover: "manual",
    ariaHidden: "true",
  });
  const hide = () => tip.isConnected && tip.togglePopover(false);
  const show = ({ target }: Event) => {
    const anchor = (target as Element).closest("[aria-description]");
    if (!anchor) return hide();
    tip.textContent = anchor.getAttribute("aria-description");
    tip.togglePopover(true);
    placeNear(tip, anchor);
  };
  for (const event of ["pointerover", "focusin"]) root.addEventListener(event, show);
  for (const event of ["pointerleave", "focusout", "wheel"]) {
    root.addEventListener(event, hide, { passive: true });
  }
  root.addEventListener("keydown", ({ key }) => key === "Escape" && hide());
  return tip;
}
