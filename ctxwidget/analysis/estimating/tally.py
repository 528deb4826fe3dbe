"""Adding a prompt up from what was measured and what is new, with the doubt of each."""

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import median

from ...core.records import Request
from ...core.usage import NO_USAGE
from ...prompts import digests
from ...prompts.dialogue import mark_of
from ...prompts.items import (
    ASSISTANT,
    KINDS,
    MEDIA,
    REASONING,
    SYSTEM,
    TOOL_CALL,
    TOOL_RESULT,
    TOOLS,
    USER,
    Items,
)
from ...prompts.sizing import estimate_text
from ...prompts.texture import Opacity, Texture, texture_of, unseen_texture
from ...recording.lineage.heads import NO_REPLY, Reply
from ..conversation import ConversationAnalysis
from ..difference import positions
from ..parts import UNATTRIBUTED
from ..priors import CALL_MARKUP_TOKENS, FRAMING_TOKENS, TOOL_USE_EXTRAS
from .anchors import Anchor
from .calibration import Calibration, Sum, total

# How many standard deviations `high` is above the likeliest size: the 99th percentile.
_DEVIATIONS = 2.33
# The latest so many of the measured items teach the tokenizer.
_ITEMS_LEARNT_FROM = 36
# A measured growth is shared out among its items, each with about this error.
_SHARE_ERROR = 0.06
# A chat template may open with a system prompt of its own.
_TEMPLATE_TOKENS, _TEMPLATE_SLACK = 3, 40
# A text is the old one reworded if its size is this close. So much of it may be new.
_REWORDED_WITHIN, _REWORDED_ERROR = 0.25, 0.02
# No request says how large an image is to the model. The largest providers scale one down to this.
_LARGEST_IMAGE = 5000
# A count that came without its request may be of a history that has since been edited.
_UNSEEN_ERROR = 0.03
# These SDKs encode a file or a picture on the way, so its digest is not that of what is sent.
_RECODES_MEDIA = ("gemini", "ollama")
_REPLY_KINDS = bytes((ASSISTANT, TOOL_CALL, REASONING))


class Tally:
    """One prompt's sum. Begin with one of the methods `from_…`.

    Attributes:
        measured: What the provider has counted, and `guessed` what it has not.
        slack: What may be in the prompt or not, which only `high` allows for.
    """

    def __init__(
        self, items: Items, textures: Mapping[int, Texture], opacities: Mapping[int, Opacity]
    ) -> None:
        self._items, self._textures, self._opacities = items, textures, opacities
        self._variance = 0.0
        self._images: list[int] = []
        self.measured = self.guessed = self.slack = 0.0
        self.unsized: list[str] = []

    @property
    def tokens(self) -> int:
        return round(self.measured + self.guessed)

    @property
    def high(self) -> int:
        return self.tokens + round(self.slack + _DEVIATIONS * sqrt(self._variance))

    def from_text(self, model: str | None) -> None:
        """Nothing of it was measured."""
        self._add(range(len(self._items)), Calibration())
        self.guessed += _TEMPLATE_TOKENS
        self.slack += _TEMPLATE_SLACK
        self._add_tool_instructions(model)

    def from_anchor(self, anchor: Anchor, analysis: ConversationAnalysis, *, is_held: bool) -> None:
        """`is_held` says that the server holds the history, with the model's reasoning."""
        request = anchor.request
        self.measured = (request.reading or NO_USAGE).prompt or 0
        if not (anchor.added or anchor.dropped or anchor.inserted):
            return
        places = [*positions(request.contents.ranges)] if request.contents else []
        data = digests.utf8(anchor.inserted)
        inserted = (
            texture_of(data, estimate_text(anchor.inserted), USER)._replace(item=0)
            if data
            else None
        )
        calibration = self._learn(anchor, analysis, places, inserted)
        if inserted:
            self._add_text([inserted], calibration)
        added = anchor.added
        if anchor.dropped:
            added = self._drop(anchor, analysis, places)
        if TOOLS not in anchor.old.kinds:
            self._add_tool_instructions(request.model)
        reply = self._last_reply(added)
        if reply and self._add_reply(reply, request, anchor.reply, calibration, is_held=is_held):
            added = [at for at in added if at not in reply]
        self._add(added, calibration)

    def from_count(self, request: Request) -> bool:
        """Go on from a count whose prompt was not seen, if it suits all before the last reply."""
        count, prompt = len(self._items), (request.reading or NO_USAGE).prompt or 0
        reply = self._last_reply(range(count))
        if not reply:
            return False
        earlier, untaught = [*map(self._texture, range(reply[0]))], Calibration()
        expected, variance = untaught.size(earlier)
        extras = _TEMPLATE_SLACK + TOOL_USE_EXTRAS * (TOOLS in self._items.kinds)
        doubt = _DEVIATIONS * sqrt(variance)
        if not (earlier and expected - doubt <= prompt <= expected + doubt + extras):
            return False
        if not self._add_reply(reply, request, NO_REPLY, untaught, is_held=False):
            return False
        self.measured += prompt
        self._variance += (prompt * _UNSEEN_ERROR) ** 2
        self.slack += max(0, expected - prompt)
        self._add(range(reply[-1] + 1, count), Calibration([total(earlier)], [prompt]))
        return True

    def from_held(self, request: Request) -> None:
        """The server goes on from a response whose request was not seen."""
        usage, kinds = request.reading or NO_USAGE, self._items.kinds
        self.measured = usage.total or 0
        # The reply stands between what is sent with each request and what is new.
        start = self._items.preamble_length
        self._add(
            [at for at in range(start, len(kinds)) if kinds[at] not in _REPLY_KINDS], Calibration()
        )
        self.slack += sum(self._items.sizes[:start]) + FRAMING_TOKENS

    def _texture(self, at: int) -> Texture:
        # An item that only the server holds has no text here.
        return self._textures.get(self._items.digests[at]) or unseen_texture(self._items.sizes[at])

    def _opacity(self, at: int) -> Opacity | None:
        digest = self._items.digests[at]
        is_held_media = self._items.kinds[at] == MEDIA and digest not in self._textures
        return "file" if is_held_media else self._opacities.get(digest)

    def _add_tool_instructions(self, model: str | None) -> None:
        """Providers explain the use of tools to the model, and Anthropic does so at length."""
        if TOOLS in self._items.kinds:
            self.guessed += TOOL_USE_EXTRAS * ("claude" in (model or ""))
            self.slack += TOOL_USE_EXTRAS / 2

    def _learn(
        self,
        anchor: Anchor,
        analysis: ConversationAnalysis,
        places: list[int],
        inserted: Texture | None,
    ) -> Calibration:
        """Items that came together were measured together, so they teach as one."""
        sizes, since, items = analysis.sizer.sizes, analysis.sizer.since, self._items
        groups: dict[int, list[Sum]] = {}
        counts: dict[int, int] = {}
        wanted = _ITEMS_LEARNT_FROM
        for start, source, length in reversed(anchor.kept):
            for at in range(max(0, length - wanted), length):
                place = places[source + at]
                if opacity := self._opacity(start + at):
                    self._images += [sizes[place]] * (opacity == "image")
                elif items.kinds[start + at] != REASONING:
                    groups.setdefault(step := since[place], []).append(self._texture(start + at))
                    counts[step] = counts.get(step, 0) + sizes[place]
            if (wanted := wanted - length) <= 0:
                break
        if inserted:
            # The last item was measured without it.
            groups[since[places[-1]]].append([-each for each in inserted])
        return Calibration([*map(total, groups.values())], [*counts.values()])

    def _drop(self, anchor: Anchor, analysis: ConversationAnalysis, places: list[int]) -> list[int]:
        """Take off what has gone. Give the new items, but for those that reword one that has."""
        old, new, sizer = anchor.old, self._items, analysis.sizer
        split = analysis.splits[analysis.index_of(anchor.request.seq)]
        sizes = [*map(sizer.sizes.__getitem__, places)]
        if split and split.reasoning_from:
            sizes = [
                sizer.size_of(place, KINDS[kind], split.reasoning_from)
                for place, kind in zip(places, old.kinds, strict=True)
            ]
        unseen = (
            dict(zip(split.keys, split.tokens, strict=True)).get(UNATTRIBUTED, 0) if split else 0
        )
        held = self.measured - unseen
        scale = held / (sum(sizes) or 1)
        gone, added = anchor.dropped.copy(), []
        answered = self._last_reply(anchor.added)[:1] or [0]
        for at in anchor.added:
            if at < answered[0] and (same := self._recoded(at, anchor, gone)) is not None:
                gone.remove(same)
                self._images += [sizes[same]] * (self._opacity(at) == "image")
                continue
            source = self._reworded(at, old, gone)
            if source is None:
                added.append(at)
                continue
            gone.remove(source)
            change = (new.sizes[at] - old.sizes[source]) * sizes[source] / (old.sizes[source] or 1)
            self.guessed += change
            self._variance += (abs(change) + sizes[source] * _REWORDED_ERROR) ** 2
        dropped = sum(sizes[at] for at in gone) * scale
        self.measured -= dropped
        # An error in the size of what left is the opposite error in what stayed.
        self._variance += (min(dropped, held - dropped) * _SHARE_ERROR) ** 2
        return added

    def _recoded(self, at: int, anchor: Anchor, gone: list[int]) -> int | None:
        """The file that was sent in this one's place, after the same text."""
        new, old = self._items, anchor.old
        if new.kinds[at] != MEDIA or anchor.request.format not in _RECODES_MEDIA:
            return None
        files = (source for source in gone if old.kinds[source] == MEDIA)
        return next((each for each in files if _before(old, each) == _before(new, at)), None)

    def _reworded(self, at: int, old: Items, gone: list[int]) -> int | None:
        """The tool or system text that this one is, but for a timestamp or an SDK's spelling."""
        new = self._items
        kind, size = new.kinds[at], new.sizes[at]
        if kind not in (SYSTEM, TOOLS):
            return None
        for source in gone:
            if old.kinds[source] != kind or old.tools[source] != new.tools[at]:
                continue
            is_alike = kind == TOOLS or digests.are_alike(new.digests[at], old.digests[source])
            if (
                is_alike
                and abs(size - old.sizes[source]) <= size * _REWORDED_WITHIN + FRAMING_TOKENS
            ):
                return source
        return None

    def _last_reply(self, places: Sequence[int]) -> list[int]:
        reply: list[int] = []
        for at in reversed(places):
            if self._items.kinds[at] in _REPLY_KINDS and (not reply or at == reply[-1] - 1):
                reply.append(at)
            elif reply:
                break
        return reply[::-1]

    def _add_reply(
        self,
        places: list[int],
        request: Request,
        seen: Reply,
        calibration: Calibration,
        *,
        is_held: bool,
    ) -> bool:
        """Add the answer to `request` as its output was counted, if these items are that answer."""
        items, usage = self._items, request.reading or NO_USAGE
        if not usage.output or request.status != "completed":
            return False
        said = [at for at in places if items.kinds[at] != REASONING]
        if seen.has_texts and not is_held:
            sent = {mark_of(items.kinds[at], items.digests[at]) for at in said}
            if not sent.issubset(
                mark_of(KINDS.index(each.kind), each.digest) for each in seen.items
            ):
                return False
        has_thought = len(said) < len(places)
        text, variance = calibration.size([self._texture(at) for at in said])
        framing, doubt = FRAMING_TOKENS * len(said), _DEVIATIONS * sqrt(variance)
        counted = usage.output - (usage.reasoning or 0) + framing
        markup = CALL_MARKUP_TOKENS * sum(items.kinds[at] == TOOL_CALL for at in said)
        if counted < text - doubt and not is_held:
            return False
        thought: float = usage.reasoning or 0
        if has_thought and not thought:
            thought = max(0, counted - text)
            self._variance += variance
        elif counted > text + doubt + markup and not is_held:
            # It was cut short, or the count has reasoning that is not sent back.
            return False
        self.measured += usage.output + framing - thought
        self._variance += (FRAMING_TOKENS * len(places)) ** 2 + (markup / 8) ** 2
        # Reasoning is read again until the turn ends, and after that by some models only.
        is_same_turn = TOOL_RESULT in items.kinds[places[-1] :]
        if (has_thought or is_held) and is_same_turn:
            self.measured += thought
        elif has_thought or is_held or request.format == "gemini":
            self.slack += thought
        return True

    def _add(self, places: Sequence[int], calibration: Calibration) -> None:
        for opacity in filter(None, map(self._opacity, places)):
            if opacity == "image" and self._images:
                usual = median(self._images)
                self.guessed += usual
                self.slack += max(_LARGEST_IMAGE, 2 * max(self._images)) - usual
            else:
                self.unsized.append(opacity)
        self._add_text([*map(self._texture, places)], calibration)

    def _add_text(self, textures: Sequence[Sum], calibration: Calibration) -> None:
        tokens, variance = calibration.size(textures)
        self.guessed += tokens
        self._variance += variance


def _before(items: Items, at: int) -> int | None:
    """The digest of the last item before `at` that is not media."""
    count = len(items.kinds[:at].rstrip(bytes((MEDIA,))))
    return items.digests[count - 1] if count else None
