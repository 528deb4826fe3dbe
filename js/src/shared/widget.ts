/** The browser's half of `ctxwidget.view.base_widget.FrameWidget`. */
import type { AnyModel } from "@anywidget/types";
import type { ComponentChild } from "preact";
import { type Life, lifeOf } from "./life";
import type { Language } from "./locale";
import { mount, type Rest } from "./mount";

/** Ask the kernel for something too large for a frame. It answers when it is free; null if it goes. */
export type Ask = (question: object) => Promise<unknown>;

export interface Link<Choices> {
  /** What the user chose. It changes at once; the kernel hears of it when it is free. */
  choices: Choices;
  choose(change: Partial<Choices>): void;
  /** Null where there is no kernel. */
  ask: Ask | null;
}

export interface View<Frame, Choices> {
  css: string;
  /** The synced traits that the user sets from the page, with their defaults. */
  choices: Choices;
  draw(frame: Frame, link: Link<Choices>): ComponentChild;
}

/** What anywidget gives `render`. In Jupyter the loader adds the labels and the life. */
export interface Context {
  model: AnyModel;
  el: HTMLElement;
  labels?: Language["labels"];
  life?: Life;
}

export interface Widget {
  render(context: Context): () => void;
  lifeOf: typeof lifeOf;
}

interface Message {
  id?: number;
  answer?: string;
  is_leaving?: boolean;
  is_final?: boolean;
}

/** `render` is anywidget's entry point; `report` draws one frame with no kernel behind it. */
export function defineWidget<Frame, Choices extends object>(view: View<Frame, Choices>) {
  const names = Object.keys(view.choices);

  function report(
    parent: Element,
    frame: Frame,
    language: Language,
    choices = view.choices,
    rest?: Rest,
  ) {
    const mounted = mount(parent, view.css, language);
    const draw = (now: Choices) => {
      const choose = (change: Partial<Choices>) => draw({ ...now, ...change });
      mounted.draw(view.draw(frame, { choices: now, choose, ask: null }), rest);
    };
    draw(choices);
  }

  function render({ model, el, labels = model.get("_labels"), life }: Context): () => void {
    const language = { locale: model.get("_locale"), labels } as Language;
    const mounted = mount(el, view.css, language);
    const waiting = new Map<number | undefined, (answer: unknown) => void>();
    const send = (content: object) => (life ?? model).send(content);
    const standing = () => life?.standing ?? "live";
    let frame: Frame = JSON.parse(model.get("_frame"));

    const chosen = () =>
      Object.fromEntries(names.map((name) => [name, model.get(name)])) as Choices;
    const choose = (change: Partial<Choices>) => {
      for (const [name, value] of Object.entries(change)) model.set(name, value);
      if (standing() !== "gone") model.save_changes();
    };
    // Each spell of life has its own, so that what went unanswered is asked again.
    const newAsk = (): Ask | null =>
      standing() === "live"
        ? (question) =>
            new Promise((resolve) => {
              const id = Math.random();
              waiting.set(id, resolve);
              send({ id, question });
            })
        : null;
    let ask = newAsk();
    const draw = () => {
      const cause = standing();
      mounted.draw(
        view.draw(frame, { choices: chosen(), choose, ask }),
        cause === "live" ? undefined : { cause, at: model.get("_at") },
      );
    };
    const receive = () => {
      frame = JSON.parse(model.get("_frame"));
      draw();
    };
    const changeStanding = () => {
      ask = newAsk();
      draw();
      for (const resolve of waiting.values()) resolve(null);
      waiting.clear();
    };
    // The kernel has let go of the widget, and the host is about to remove `el` and its output.
    const outliveWidget = (isFinal?: boolean) => {
      const output = el.closest(".jp-OutputArea-output") ?? el;
      const heir = Object.assign(document.createElement("div"), { className: output.className });
      output.after(heir);
      const rest: Rest = { cause: "released", at: model.get("_at") };
      report(heir, frame, language, chosen(), isFinal ? undefined : rest);
      mounted.remove();
    };
    const hear = ({ id, answer = "null", is_leaving, is_final }: Message) => {
      if (is_leaving) outliveWidget(is_final);
      waiting.get(id)?.(JSON.parse(answer));
      waiting.delete(id);
    };

    model.on("msg:custom", hear);
    model.on("change:_frame", receive);
    for (const name of names) model.on(`change:${name}`, draw);
    life?.listeners.add(changeStanding);
    draw();
    send({ is_drawn: true });
    return () => {
      model.off("msg:custom", hear);
      model.off("change:_frame", receive);
      for (const name of names) model.off(`change:${name}`, draw);
      life?.listeners.delete(changeStanding);
      mounted.remove();
    };
  }

  return { render, report, lifeOf };
}
