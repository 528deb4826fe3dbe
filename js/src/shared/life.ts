/** Whether a widget's kernel is still there. The UI contract has the states. */
import type { KernelMessage, Model } from "./jupyter";
import { followStills } from "./stills";

/** Only a view that is `lost` can be live again. */
export type Standing = "live" | "lost" | "gone";

export interface Life {
  standing: Standing;
  listeners: Set<() => void>;
  /** Send to the kernel, unless it is gone. */
  send(content: object): void;
}

const ENDED = ["starting", "restarting", "autorestarting", "terminating", "dead"];
const lives = new WeakMap<Model, Life>();

/** The life of a model, which is followed from the first call on, with or without a view. */
export function lifeOf(model: Model): Life {
  const life = lives.get(model) ?? follow(model);
  lives.set(model, life);
  return life;
}

function follow(model: Model): Life {
  const { kernel } = model.widget_manager;
  const become = (standing: Standing) => {
    if (life.standing === "gone" || life.standing === standing) return;
    life.standing = standing;
    for (const listener of life.listeners) listener();
  };
  const isConnected = () => (kernel?.connectionStatus ?? "connected") === "connected";
  const end = () => become("gone");
  const life: Life = {
    standing: model.comm_live === false ? "gone" : "live",
    listeners: new Set(),
    send(content) {
      try {
        if (life.standing !== "gone") model.send(content);
      } catch {
        end();
      }
    },
  };
  const catchUp = () => life.send({ has_frame_of: model.get("_at") });
  // The kernel that answers a new connection may be another one, so only its word revives a view.
  const onConnection = (_: unknown, status: string) =>
    status === "connected" ? catchUp() : become("lost");
  const onStatus = (_: unknown, status: string) => ENDED.includes(status) && end();
  // A restart that another client asked for changes no status here.
  const onMessage = (_: unknown, { header }: KernelMessage) =>
    header.msg_type === "shutdown_reply" && end();

  model.on("msg:custom change:_at", () => isConnected() && become("live"));
  model.on("comm_live_update", () => model.comm_live || end());
  kernel?.connectionStatusChanged?.connect(onConnection);
  kernel?.statusChanged?.connect(onStatus);
  kernel?.iopubMessage?.connect(onMessage);
  kernel?.disposed?.connect(end);
  model.on("destroy", () => {
    kernel?.connectionStatusChanged?.disconnect(onConnection);
    kernel?.statusChanged?.disconnect(onStatus);
    kernel?.iopubMessage?.disconnect(onMessage);
    kernel?.disposed?.disconnect(end);
  });
  if (!isConnected()) become("lost");
  followStills(model.widget_manager);
  keepHearing(model).then(catchUp);
  return life;
}

/**
 * anywidget drops every message, for good, to a model whose module took over 2 s to load. Such a
 * model gets the handler of the class under anywidget's.
 */
async function keepHearing(model: Model): Promise<void> {
  try {
    await model._handle_comm_msg?.({ content: { data: {} } });
  } catch {
    const plain: Model = Object.getPrototypeOf(Object.getPrototypeOf(model));
    model.comm?.on_msg((message) => plain._handle_comm_msg?.call(model, message));
  }
}
