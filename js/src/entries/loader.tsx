/** All the code that a widget in Jupyter carries. The rest is in `ctxwidget.view.library`. */
import type { AnyModel } from "@anywidget/types";
import type { Manager } from "../shared/jupyter";
import type { Context, Widget } from "../shared/widget";

interface Library {
  code: string;
  labels: Record<string, string>;
}

const page = globalThis as { ctxwidgetModules?: Record<string, Promise<{ default: Widget }>> };

async function load(model: AnyModel) {
  const manager = model.widget_manager as unknown as Manager;
  const id = model.get("_library").replace("IPY_MODEL_", "");
  let library: Library | undefined;
  model.on("msg:custom", (message) => {
    library ??= message.library;
  });
  // A page that missed the library gets it from the kernel's answer, or from its beacon.
  for (let tries = 0; !library; tries++) {
    try {
      library = (await manager.get_model(id)).get("contents") as Library;
    } catch {
      if (!tries) model.send({ lacks_library: true });
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }
  const { code, labels } = library;
  page.ctxwidgetModules ??= {};
  page.ctxwidgetModules[id] ??= import(
    URL.createObjectURL(new Blob([code], { type: "text/javascript" }))
  );
  const widget = (await page.ctxwidgetModules[id]).default;
  const own = await Promise.resolve()
    .then(() => manager.get_model(model.get("_id")))
    .catch(() => undefined);
  const life = own && widget.lifeOf(own);
  return (context: Context) => widget.render({ ...context, labels, life });
}

export default () => {
  let loading: ReturnType<typeof load>;
  return {
    // Not awaited: the kernel's messages wait for this, and after 2 s anywidget gives up.
    initialize({ model }: Context) {
      loading = load(model);
    },
    render: async (context: Context) => (await loading)(context),
  };
};
