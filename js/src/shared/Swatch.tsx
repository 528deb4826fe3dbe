export const colourOf = (part: string) => `var(--part-${part})`;

/** The colour of a part of the prompt, or of one of the four counts. */
export const Swatch = ({ part }: { part: string }) => (
  <i class="swatch" style={{ "--colour": colourOf(part) }} />
);
