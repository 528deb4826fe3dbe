import { useEffect, useRef, useState } from "preact/hooks";

const REST_MILLISECONDS = 300;

/** `value` for what is costly to draw: it follows after a paint, and with a rest between changes. */
export function useTrailing<Value>(value: Value, rest = REST_MILLISECONDS): Value {
  const [shown, setShown] = useState(value);
  const [latest, shownAt] = [useRef(value), useRef(-Infinity)];
  latest.current = value;
  const isBehind = shown !== value;
  useEffect(() => {
    if (!isBehind) return;
    const timer = setTimeout(
      () => {
        shownAt.current = performance.now();
        setShown(latest.current);
      },
      Math.max(shownAt.current + rest - performance.now(), 0),
    );
    return () => clearTimeout(timer);
  }, [isBehind, shown]);
  return shown;
}
