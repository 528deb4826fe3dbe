import type { ComponentChild, ComponentChildren } from "preact";

interface Props {
  label: string;
  /** Each is a column's name, or a whole `th`. The first column is text, and the rest figures. */
  headings: ComponentChild[];
  footer?: ComponentChild;
  children: ComponentChildren;
}

/** A table that scrolls under its headings, by keyboard too. */
export const Table = ({ label, headings, footer, children }: Props) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard needs the focus to scroll it
  <div class="scroll" tabIndex={0}>
    <table aria-label={label}>
      <thead>
        <tr>
          {headings.map((heading, index) =>
            typeof heading === "string" ? (
              <th key={heading} scope="col" class={index ? undefined : "text"}>
                {heading}
              </th>
            ) : (
              heading
            ),
          )}
        </tr>
      </thead>
      <tbody>{children}</tbody>
      {footer && <tfoot>{footer}</tfoot>}
    </table>
  </div>
);
