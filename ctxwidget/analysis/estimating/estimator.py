"""From a call's keywords to an `Estimate`."""

from collections.abc import Mapping
from typing import Any

from ...core.capacity import Capacity
from ...core.history import History
from ...core.meter import Meter
from ...prompts.outliner import Outline, Outliner
from ...prompts.texture import Opacity, Texture, TextureWriter
from ...providers.keywords.calls import Call, read_call
from ...recording.labels import current_label
from ...recording.lineage.placing import Kin, Lineage
from ..answers import answers_for
from .anchors import find_anchor, is_exact
from .result import Estimate
from .tally import Tally
from .windows import holds_output, window_for

_MOST_TEXTURES = 50_000


class Estimator:
    """One meter's. Any thread may use it."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._forget()

    def _forget(self) -> None:
        self._outliner = Outliner()
        self._textures: dict[int, Texture] = {}
        self._opacities: dict[int, Opacity] = {}

    def estimate(self, keywords: Mapping[str, Any]) -> Estimate:
        meter, ledger = self._meter, self._meter.ledger
        if ledger.simulation is not None:
            raise ValueError(
                "estimate() starts from a measurement, and a replay's figures are simulated; "
                "use the monitor that was replayed"
            )
        with meter.lock:
            label = current_label(meter)
            at_hand = (
                ledger.histories.get(label.conversation) if label.conversation else ledger.main
            )
            known = at_hand if at_hand and at_hand.latest() else ledger.main
            latest = known.latest() if known else None
        usual_model = latest.window_model or latest.model if latest else None
        call = read_call(keywords, latest.format if latest else None, usual_model)
        model = call.request.model or usual_model
        with meter.lock:
            tally, history = self._tally(call, model, at_hand)
            history = at_hand if label.conversation else history
            capacity = window_for(meter, call, model, history, is_summary=label.is_summary)
        unsized = tuple(dict.fromkeys([*tally.unsized, *(f"{each}=" for each in call.unread)]))
        return Estimate(
            tokens=tally.tokens,
            high=None if unsized else tally.high,
            fits=_fits(tally.high, call, model, capacity, is_all_sized=not unsized),
            output=_output(call, tally.tokens),
            capacity=capacity.tokens,
            capacity_is_guess=capacity.is_guess,
            measured=min(round(tally.measured), tally.tokens),
            unsized=unsized,
        )

    def _outline(self, call: Call) -> Outline:
        if len(self._textures) > _MOST_TEXTURES:
            self._forget()
        writer = TextureWriter(self._textures, self._opacities)
        return self._outliner.read(call.parser, call.request, writer, rereads_last=True)

    def _tally(
        self, call: Call, model: str | None, at_hand: History | None
    ) -> tuple[Tally, History | None]:
        """The prompt's sum, and the conversation that it goes on from."""
        meter, ledger, request = self._meter, self._meter.ledger, call.request
        # A meter's own lineage begins with the first request that it places, and no sooner.
        lineage = meter.attached(Lineage) or Lineage(meter)
        kin = lineage.kin(outline := self._outline(call), call.kind.format, at_hand)
        textures, opacities, linked = self._textures, self._opacities, kin.linked
        if linked:
            # What earlier estimates saw of the server's history must make no difference.
            textures = {digest: textures[digest] for digest in outline.items.digests}
            opacities = {digest: opacities[digest] for digest in textures if digest in opacities}
        tally = Tally(kin.items, textures, opacities)
        is_linked = bool(request.previous or request.server_conversation)
        is_whole = not request.has_hidden_part and (
            bool(linked.contents and linked.contents.is_whole) if linked else not is_linked
        )

        def go_on(tally: Tally, model: str | None) -> History | None:
            """Add up from a prompt that `model` measured, and give that one's conversation."""
            anchor = find_anchor(ledger, kin, outline.last_text, model, is_whole=is_whole)
            if anchor is None or (is_linked and not linked):
                return None
            found = ledger.histories[anchor.request.conversation]
            tally.from_anchor(anchor, answers_for(meter).analysis(found), is_held=is_linked)
            return found

        last = linked or (at_hand.latest_reading() if at_hand else None)
        is_unseen = last is not None and last.contents is None and is_exact(last, model)
        if history := go_on(tally, model):
            return tally, history
        if linked and is_unseen:
            history = ledger.histories[linked.conversation]
            tally.from_held(linked)
        elif last and is_unseen and _is_current(at_hand, last.seq) and tally.from_count(last):
            history = at_hand
        else:
            tally.from_text(model)
            if not is_whole:
                tally.unsized.append("what the server holds")
            history = _continued(kin)
            # Its tokenizer may be that of the model before it, however unusual that one is.
            other = Tally(kin.items, textures, opacities)
            if last and go_on(other, last.model):
                tally.slack += max(0, other.high - tally.high)
        return tally, history


def _output(call: Call, prompt: int) -> int | None:
    return max(0, call.total_limit - prompt) if call.total_limit else call.request.output_limit


def _fits(
    high: int, call: Call, model: str | None, capacity: Capacity, *, is_all_sized: bool
) -> bool | None:
    if call.total_limit and high >= call.total_limit:
        return False
    if capacity.tokens is None:
        return None
    reserved = (_output(call, high) or 1) if holds_output(capacity, model) else 0
    if high + reserved > capacity.tokens:
        return False
    # A local server's own default is often far less than the model could take.
    is_window_unsure = capacity.source == "catalogue" and call.kind.venue == "local"
    return True if is_all_sized and not is_window_unsure else None


def _is_current(history: History | None, seq: int) -> bool:
    return history is not None and history.latest_reset()[0] <= seq


def _continued(kin: Kin) -> History | None:
    """The conversation whose latest item the prompt has, though another model may have read it."""
    ends = ((head, head.items.digests[-1:]) for head in kin.heads)
    return next((head.history for head, end in ends if end and end[0] in kin.items.digests), None)
