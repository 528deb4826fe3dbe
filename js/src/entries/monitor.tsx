import { monitorView } from "../monitor/view";
import { defineWidget } from "../shared/widget";

export default defineWidget(monitorView);
