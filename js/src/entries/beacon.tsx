/** The browser's half of `ctxwidget.view.beacon`. */
import type { AnyModel } from "@anywidget/types";
import type { Manager, Output, State } from "../shared/jupyter";
import { append, drawAgain, replaceStill } from "../shared/stills";

interface Display {
  model_id: string;
  cell_id: string;
  live: Output;
  still: Output;
}

// An output that is still looking for its model finds it within this time.
const LOOKING_MILLISECONDS = 400;

async function create(manager: Manager, model_id: string, state: State) {
  const comm = await manager._create_comm("jupyter.widget", model_id);
  const { _model_name, _model_module, _model_module_version } = state;
  const kind = {
    model_name: _model_name,
    model_module: _model_module,
    model_module_version: _model_module_version,
  };
  return manager.new_model({ ...kind, model_id, comm }, state);
}

async function receive(manager: Manager, states: [string, State][], displays: Display[]) {
  for (const [id, state] of states) {
    if (manager.has_model?.(id) === false) {
      const model = await create(manager, id, state);
      for (const { model_id, cell_id, live, still } of displays) {
        // An output that came after the last save went with the page.
        if (model_id === id && !replaceStill(manager, still)) {
          append(manager, cell_id, [live, still]);
        }
      }
      setTimeout(
        () => Object.keys(model.views ?? {}).length || drawAgain(manager, id),
        LOOKING_MILLISECONDS,
      );
    } else if (manager.has_model && "_frame" in state) {
      const model = await manager.get_model(id);
      const { _frame, _at } = state;
      if (Number(_at) > Number(model.get("_at"))) model.set_state({ _frame, _at });
      model.trigger("msg:custom", {});
    }
  }
}

export default {
  initialize({ model }: { model: AnyModel }) {
    const manager = model.widget_manager as unknown as Manager;
    receive(manager, model.get("states"), model.get("displays")).catch(console.warn);
  },
};
