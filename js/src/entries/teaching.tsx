import { type Context, defineWidget } from "../shared/widget";
import { Columns } from "../teaching/Columns";
import columnsCss from "../teaching/columns.css";
import { dressControls } from "../teaching/controls";
import type { Frame } from "../teaching/frames";
import lessonCss from "../teaching/lesson.css";
import { Playground } from "../teaching/Playground";
import playgroundCss from "../teaching/playground.css";
import { WrongMeters } from "../teaching/WrongMeters";
import wrongCss from "../teaching/wrong.css";

const widget = defineWidget({
  css: lessonCss + columnsCss + wrongCss + playgroundCss,
  choices: {},
  draw(frame: Frame) {
    if (frame.view === "columns") return <Columns picture={frame} hasWire />;
    return frame.view === "wrong" ? (
      <WrongMeters lineups={frame} />
    ) : (
      <Playground experiment={frame} />
    );
  },
});

export default {
  ...widget,
  render(context: Context) {
    const frame: Frame = JSON.parse(context.model.get("_frame"));
    const undress = frame.view === "playground" ? dressControls(context.el) : null;
    const remove = widget.render(context);
    return () => {
      undress?.();
      remove();
    };
  },
};
