/**
 * What Jupyter's widget manager offers beyond anywidget's API. Hosts differ, so whatever only
 * JupyterLab and its kin have is optional.
 */

interface Signal<Value> {
  connect(slot: (sender: unknown, value: Value) => void): void;
  disconnect(slot: (sender: unknown, value: Value) => void): void;
}

export interface Output {
  output_type?: string;
  data: Record<string, unknown>;
  metadata: { ctxwidget?: { still: string } };
}

export interface KernelMessage {
  header: { msg_type: string };
  content: Output;
}

export interface Kernel {
  connectionStatus?: string;
  connectionStatusChanged?: Signal<string>;
  statusChanged?: Signal<string>;
  iopubMessage?: Signal<KernelMessage>;
  disposed?: Signal<void>;
}

export interface Outputs {
  length: number;
  get(index: number): Output & { toJSON(): Output };
  set(index: number, output: Output): void;
  add(output: Output): void;
}

export type State = Record<string, unknown>;

export interface Manager {
  kernel?: Kernel | null;
  context?: { model?: { cells?: Iterable<{ id: string; outputs?: Outputs }> } } | null;
  get_model(id: string): Promise<Model>;
  has_model?(id: string): boolean;
  new_model(options: object, state: State): Promise<Model>;
  _create_comm(target: string, id: string): Promise<unknown>;
}

export interface Model {
  widget_manager: Manager;
  comm?: { on_msg(handler: (message: unknown) => unknown): void };
  comm_live?: boolean;
  views?: object;
  get(name: string): unknown;
  set_state(state: State): void;
  send(content: object): void;
  on(events: string, handler: () => void): void;
  trigger(event: string, content: object): void;
  _handle_comm_msg?(message: unknown): Promise<void>;
}
