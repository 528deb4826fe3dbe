import css from "./controls.css";

/** ipywidgets' sliders and toggles have no names or states for a screen reader, so add them. */
function describe(panel: Element): void {
  const set = (element: Element, name: string, value: string) => {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  };
  for (const slider of panel.querySelectorAll(".ctxwidget-dial")) {
    const textOf = (part: string) => slider.querySelector(part)?.textContent ?? "";
    for (const box of slider.querySelectorAll("input")) {
      set(box, "aria-label", textOf(".widget-label"));
    }
    for (const handle of slider.querySelectorAll(".noUi-handle")) {
      set(handle, "aria-label", textOf(".widget-label"));
      set(handle, "aria-valuetext", textOf(".widget-readout"));
    }
  }
  for (const button of panel.querySelectorAll(".widget-toggle-button")) {
    set(button, "aria-pressed", String(button.classList.contains("mod-active")));
  }
}

/** Style and describe the ipywidgets controls beside the playground's view, `element`. */
export function dressControls(element: HTMLElement): () => void {
  element.append(Object.assign(document.createElement("style"), { textContent: css }));
  const changes = new MutationObserver(() => playground && describe(playground));
  let playground: Element | null = null;
  // A view is made before it is put in its box, which is when it gets a size.
  const placed = new ResizeObserver(() => {
    playground = element.closest(".ctxwidget-playground");
    if (!playground) return;
    placed.disconnect();
    (playground as HTMLElement).dataset.lmSuppressShortcuts = "true";
    changes.observe(playground, { subtree: true, childList: true, attributes: true });
    describe(playground);
  });
  placed.observe(element);
  return () => {
    placed.disconnect();
    changes.disconnect();
  };
}
