/** It wraps, since clipping could cut off the one part in which two names differ. */
export const Name = ({ children }: { children: string }) => <bdi class="runs-name">{children}</bdi>;
