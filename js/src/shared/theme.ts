const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

function isLight(colour: string): boolean {
  if (!pixel || !colour) return false;
  pixel.clearRect(0, 0, 1, 1);
  pixel.fillStyle = colour;
  pixel.fillRect(0, 0, 1, 1);
  const [red = 0, green = 0, blue = 0] = pixel.getImageData(0, 0, 1, 1).data;
  return red + green + blue > 384;
}

/** Keep `data-theme` in step with the page, judged by its text colour: hosts agree on no more. */
export function followTheme(host: HTMLElement, root: HTMLElement): () => void {
  const judge = () => {
    root.dataset.theme = isLight(getComputedStyle(host).color) ? "dark" : "light";
  };
  const attributes = new MutationObserver(judge);
  attributes.observe(document.body, { attributes: true });
  attributes.observe(document.documentElement, { attributes: true });
  // The host has no colour until it is in the page, which is when it gets a size.
  const size = new ResizeObserver(judge);
  size.observe(host);
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", judge);
  judge();
  return () => {
    attributes.disconnect();
    size.disconnect();
    system.removeEventListener("change", judge);
  };
}
