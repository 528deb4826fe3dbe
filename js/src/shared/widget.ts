/** The browser's half of `ctxwidget.view.base_widget.FrameWidget`. */
import type { AnyModel } from "@anywidget/types";
import type { ComponentChild } from "preact";
import type { Language } from "./locale";
import { mount } from "./mount";

/** Ask the kernel for something too large for a frame. It answers when it is free. */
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

interface Message {
  id?: number;
  answer?: string;
  is_leaving?: boolean;
}

/** `render` is anywidget's entry point; `report` draws one frame with no kernel behind it. */
export function defineWidget<Frame, Choices extends object>(view: View<Frame, Choices>) {
  const names = Object.keys(view.choices);

  function report(parent: Element, frame: Frame, language: Language, choices = view.choices) {
    const mounted = mount(parent, view.css, language);
    const draw = (now: Choices) => {
      const choose = (change: Partial<Choices>) => draw({ ...now, ...change });
      mounted.draw(view.draw(frame, { choices: now, choose, ask: null }));
    };
    draw(choices);
  }

  function render({ model, el }: { model: AnyModel; el: HTMLElement }): () => void {
    const language = { locale: model.get("_locale"), labels: model.get("_labels") };
    const mounted = mount(el, view.css, language);
    const waiting = new Map<number | undefined, (answer: unknown) => void>();
    let frame: Frame = JSON.parse(model.get("_frame"));

    const chosen = () =>
      Object.fromEntries(names.map((name) => [name, model.get(name)])) as Choices;
    const choose = (change: Partial<Choices>) => {
      for (const [name, value] of Object.entries(change)) model.set(name, value);
      model.save_changes();
    };
    const ask: Ask = (question) =>
      new Promise((resolve) => {
        const id = Math.random();
        waiting.set(id, resolve);
        model.send({ id, question });
      });
    const draw = () => mounted.draw(view.draw(frame, { choices: chosen(), choose, ask }));
    const receive = () => {
      frame = JSON.parse(model.get("_frame"));
      draw();
    };
    // The kernel has let go of the widget, and the host is about to remove `el` and its output.
    const outliveKernel = () => {
      const output = el.closest(".jp-OutputArea-output") ?? el;
      const heir = Object.assign(document.createElement("div"), { className: output.className });
      output.after(heir);
      report(heir, frame, language, chosen());
      mounted.remove();
    };
    const hear = ({ id, answer = "null", is_leaving }: Message) => {
      if (is_leaving) outliveKernel();
      waiting.get(id)?.(JSON.parse(answer));
      waiting.delete(id);
    };

    model.on("msg:custom", hear);
    model.on("change:_frame", receive);
    for (const name of names) model.on(`change:${name}`, draw);
    draw();
    model.send({ is_drawn: true });
    return () => {
      model.off("msg:custom", hear);
      model.off("change:_frame", receive);
      for (const name of names) model.off(`change:${name}`, draw);
      mounted.remove();
    };
  }

  return { render, report };
}
