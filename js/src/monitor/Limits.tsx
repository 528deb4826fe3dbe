import { along } from "../shared/format";
import type { Frame } from "./frame";

/** How much of each limit is spent. It is a bill, so it is in ink and not the gauge's colours. */
export function Limits({ frame: { limits } }: { frame: Frame }) {
  if (!limits?.length) return null;
  return (
    <div class="spending">
      {limits.map(({ label, text, share, is_floor }, index) => (
        <div key={index} class="spend small" data-floor={is_floor || undefined}>
          <span class="muted">{label}</span>
          <b>{text}</b>
          <span
            class="spend-track"
            role="progressbar"
            aria-label={label}
            aria-valuenow={is_floor ? undefined : Math.min(Math.round(share * 100), 100)}
            aria-valuetext={text}
          >
            <i style={{ width: along(share) }} />
          </span>
        </div>
      ))}
    </div>
  );
}
