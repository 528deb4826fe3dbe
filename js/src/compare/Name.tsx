/** A long name loses its start, since paths and sweeps differ at the end. */
export const Name = ({ children }: { children: string }) => (
  <span class="clip runs-name">
    <bdi>{children}</bdi>
  </span>
);
