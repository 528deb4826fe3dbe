import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Ask } from "./widget";

/** A ref, and the width of the element that it is given to. */
export function useWidth<E extends HTMLElement>() {
  const ref = useRef<E>(null);
  const [width, setWidth] = useState(640);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => element.clientWidth > 0 && setWidth(element.clientWidth);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

/** Seconds since the epoch; the component is drawn again each second. */
export function useNow(): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((tick) => tick + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now() / 1000;
}

/** The kernel's answer to `question`, or null until it comes. */
export function useAnswer<Answer>(ask: Ask | null, question: object | null): Answer | null {
  const [answer, isCurrent] = useLatestAnswer<Answer>(ask, question);
  return isCurrent ? answer : null;
}

/**
 * The kernel's latest answer, and whether it is to `question`. One question is out at a time, so a
 * busy kernel is not left with a queue of stale ones.
 */
export function useLatestAnswer<Answer>(ask: Ask | null, question: object | null) {
  const key = question && JSON.stringify(question);
  const [latest, setLatest] = useState<{ key: string; answer: Answer; ask: Ask } | null>(null);
  const isAsking = useRef(false);
  useEffect(() => {
    if (!ask || key === null || isAsking.current) return;
    if (key === latest?.key && (latest.answer !== null || ask === latest.ask)) return;
    isAsking.current = true;
    ask(JSON.parse(key)).then((answer) => {
      isAsking.current = false;
      setLatest({ key, answer: answer as Answer, ask });
    });
  }, [ask, key, latest]);
  return [latest?.answer ?? null, latest?.key === key] as const;
}
