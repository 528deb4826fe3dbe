import type { View } from "../shared/widget";
import type { Frame } from "./frame";
import gaugeCss from "./gauge.css";
import { type Choices, Monitor } from "./Monitor";
import panelsCss from "./panels.css";
import profileCss from "./profile.css";
import timelineCss from "./timeline.css";
import whatIfCss from "./whatif.css";

export const monitorView: View<Frame, Choices> = {
  css: gaugeCss + timelineCss + panelsCss + profileCss + whatIfCss,
  choices: { selected: null },
  draw: (frame, link) => <Monitor frame={frame} link={link} />,
};
