import { Compare } from "../compare/Compare";
import compareCss from "../compare/compare.css";
import type { Choices, Frame } from "../compare/frame";
import { monitorView } from "../monitor/view";
import { defineWidget } from "../shared/widget";

export default defineWidget<Frame, Choices>({
  css: monitorView.css + compareCss,
  choices: { group_by: null, selected: null, _request: null },
  draw: (frame, link) => <Compare frame={frame} link={link} />,
});
