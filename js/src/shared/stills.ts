/**
 * The outputs that the notebook will save. JupyterLab applies the kernel's updates only to outputs
 * of cells that this page ran, so after a reload they are applied here.
 */
import type { Kernel, Manager, Output, Outputs } from "./jupyter";

const VIEW = "application/vnd.jupyter.widget-view+json";
const followed = new WeakSet<Kernel>();

const cellsOf = (manager: Manager) => {
  const cells = manager.context?.model?.cells;
  return cells?.[Symbol.iterator] ? [...cells] : [];
};
const stillId = (output: Output) => output.metadata?.ctxwidget?.still;

function* placesOf(manager: Manager, isWanted: (output: Output) => boolean) {
  for (const { outputs } of cellsOf(manager)) {
    for (let index = 0; outputs && index < outputs.length; index++) {
      if (isWanted(outputs.get(index))) yield [outputs, index] as [Outputs, number];
    }
  }
}

/** Put `still` in place of its earlier forms, and say whether the notebook has any. */
export function replaceStill(manager: Manager, still: Output): boolean {
  const { data, metadata } = still;
  const places = [...placesOf(manager, (output) => stillId(output) === stillId(still))];
  for (const [outputs, index] of places) {
    if (outputs.get(index).data["text/html"] !== data["text/html"]) {
      outputs.set(index, { output_type: "display_data", data, metadata });
    }
  }
  return places.length > 0;
}

export function followStills(manager: Manager): void {
  const { kernel } = manager;
  if (!kernel || followed.has(kernel)) return;
  followed.add(kernel);
  kernel.iopubMessage?.connect((_, { header, content }) => {
    if (header.msg_type === "update_display_data" && stillId(content)) {
      replaceStill(manager, content);
    }
  });
}

/** Draw the outputs that had given up waiting for this widget's model. */
export function drawAgain(manager: Manager, modelId: string): void {
  const isView = ({ data }: Output) => (data[VIEW] as { model_id?: string })?.model_id === modelId;
  for (const [outputs, index] of placesOf(manager, isView)) {
    outputs.set(index, outputs.get(index).toJSON());
  }
}

export function append(manager: Manager, cellId: string, added: Output[]): void {
  const outputs = cellsOf(manager).find(({ id }) => id === cellId)?.outputs;
  for (const output of added) outputs?.add({ ...output, output_type: "display_data" });
}
