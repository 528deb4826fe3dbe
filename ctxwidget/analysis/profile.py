"""The whole bill, given back to the items that caused it.

An item is billed once as output, if the model wrote it, and then in each prompt that holds it, at
the rate of its place there: a prompt is read from the cache, then written to it, then fresh.

Most of a prompt pays one rate. That rate goes into a running sum, of which an item takes the part
that falls within its life, so only the items that pay another rate are visited at each request.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

from msgspec.structs import replace

from ..core.bills import Bill, Tally, bill_of, summed_entries
from ..core.contents import ItemTable
from ..core.history import History
from ..core.meter import Meter
from ..core.prices import PriceList, Purchase
from ..core.records import Request
from ..core.tariffs import PICODOLLARS
from ..core.usage import Usage
from .answers import answers_for
from .apportion import divide
from .inventory import labels_of
from .trace import REPLY, Item, Sent, Trace


@dataclass(slots=True, eq=False)
class Life:
    """One item, from the request that added it to the first that lacked it, by their seqs.

    Attributes:
        conversation: The conversation's key.
        cost: US dollars, or `None` if no request that held it has a price.
        copy_of: An earlier item with the same content that was in the window with it.
        label: The user's name for the tool call that it is or answers.
    """

    conversation: str
    item: Item
    added_by: int | None
    dropped_by: int | None = None
    requests: int = 0
    billed: float = 0
    cost: float | None = None
    copy_of: "Life | None" = None
    label: str | None = None

    def charge(self, tokens: float, cost: float | None) -> None:
        self.billed += tokens
        if cost is not None:
            self.cost = (self.cost or 0) + cost


def profile(meter: Meter, upto: int | None = None, billed: Bill | None = None) -> list[Life]:
    """In the order of entry. `billed` is whole, and adds up to the bill as `cost` does.

    For an earlier time, give the seq of the last request that counts, and the bill as it was then.
    """
    with meter.lock:
        ledger, answers, billed = meter.ledger, answers_for(meter), billed or meter.billed()
        lives: list[Life] = []
        for history in ledger.histories.values():
            requests = [ledger.request(at) for at in history.requests if upto is None or at <= upto]
            own = _Account(history, meter.prices).of(answers.trace(history), requests)
            lives += _labelled(own, history.items)
        home = ledger.main.key if ledger.main else next(iter(ledger.histories), "")
    rest = next((each for each in lives if _is_rest(each) and each.conversation == home), None)
    if rest is None:
        lives.append(rest := Life(home, Item("unattributed", 0), None))
    # A harness's totals have more than its requests, or a cost below their list price.
    rest.billed += max((billed.total or 0) - sum(each.billed for each in lives), 0)
    whole = divide(billed.total or 0, [each.billed for each in lives])
    listed = sum(each.cost or 0 for each in lives)
    if billed.cost is not None and billed.cost > listed + 1e-12:
        rest.charge(0, billed.cost - listed)
        listed = billed.cost
    for life, tokens in zip(lives, whole, strict=True):
        life.billed = tokens
        life.cost = life.cost and life.cost * (billed.cost or 0) / listed
    return [each for each in lives if not _is_rest(each) or each.billed or each.cost]


def _labelled(lives: list[Life], table: ItemTable) -> list[Life]:
    if table.labels:
        items = (life.item for life in lives)
        labels = labels_of(
            table, ((each.kind, each.tool, each.call_id, each.key) for each in items)
        )
        for life, label in zip(lives, labels, strict=True):
            life.label = label
    return lives


def _is_rest(life: Life) -> bool:
    return life.item.kind == "unattributed"


class _Sums(NamedTuple):
    """What an item of one token would have had, had it been in every prompt so far."""

    requests: int = 0
    priced: int = 0
    billed: float = 0
    cost: float = 0


class _Rates(NamedTuple):
    """US dollars a token: of each zone of the prompt with the zone's size, and of output."""

    zones: list[tuple[int, float]]
    output: float | None


class _Account:
    """One conversation's items."""

    def __init__(self, history: History, prices: PriceList) -> None:
        self._key, self._prices = history.key, prices
        self._lives: list[Life] = []
        self._open: dict[int, tuple[Life, _Sums]] = {}
        self._alike: dict[tuple[str, int], dict[Life, None]] = {}
        self._preamble: tuple[Item, ...] = ()
        self._history: list[Item] = []
        self._size = 0
        self._sums = _Sums()
        # By kind of request, the output that the next prompt may bring back, with its rate.
        self._written: dict[str, tuple[Usage, float | None]] = {}

    def of(self, trace: Trace, requests: Sequence[Request]) -> list[Life]:
        measured = {sent.request.seq: sent for sent in trace.sent}
        # A harness's totals may or may not include a request that broke off.
        paid = [each for each in requests if not each.is_reported or each.status == "completed"]
        is_paid = {each.seq for each in paid}
        for request in requests:
            if sent := measured.get(request.seq):
                self._follow(sent)
            elif request.kind != "summary":
                continue
            usage = request.usage if request.seq in is_paid else Usage()
            if request.reading and (request.reading.total or 0) <= (usage.total or 0):
                usage = request.reading
            rates = self._rates(request, usage)
            # A summarising request's items are not kept. One that is large enough read them all.
            if sent or 0 < self._size <= (usage.prompt or 0):
                self._charge_prompt(usage, rates)
            self._written[request.kind] = usage, rates.output
        for slot in list(self._open):
            self._close(slot, None)
        return self._with_rest(paid, trace)

    def _with_rest(self, requests: Sequence[Request], trace: Trace) -> list[Life]:
        """All that no seen item explains is one row, with the size that it had last."""
        seen = [life for life in self._lives if not _is_rest(life)]
        unseen = [life for life in self._lives if _is_rest(life) and life.dropped_by is None]
        first = trace.sent[0].request.seq if trace.sent else None
        item = Item("unattributed", sum(life.item.tokens for life in unseen))
        rest = Life(self._key, item, first, requests=self._sums.requests)
        bill = Tally(summed_entries(requests, self._prices)).bill()
        cost = bill.cost and max(bill.cost - sum(life.cost or 0 for life in seen), 0)
        rest.charge(max((bill.total or 0) - sum(life.billed for life in seen), 0), cost)
        return [*seen, rest]

    # Items come and go

    def _follow(self, sent: Sent) -> None:
        seq, edit = sent.request.seq, sent.edit
        entering, leaving = edit.entering, edit.dropped
        if sent.preamble is not self._preamble:
            before, now = set(self._preamble), set(sent.preamble)
            entering = [*(item for item in sent.preamble if item not in before), *entering]
            leaving = [*(before - now), *leaving]
            self._preamble = sent.preamble
        for item in leaving:
            self._close(item.slot, seq)
        lives = [self._enter(item, seq) for item in entering]
        latest = self._history[-1].step if self._history else 0
        start, tail = edit.splice(self._history)
        self._history[start:] = tail
        self._charge_output(lives, latest)

    def _enter(self, item: Item, seq: int) -> Life:
        life = Life(self._key, item, seq)
        if item.content:
            alike = self._alike.setdefault((item.kind, item.content), {})
            life.copy_of, alike[life] = next(iter(alike), None), None
        self._lives.append(life)
        self._open[item.slot] = life, self._sums
        self._size += item.tokens
        return life

    def _close(self, slot: int, seq: int | None) -> None:
        (life, then), now = self._open.pop(slot), self._sums
        item = life.item
        life.dropped_by, life.requests = seq, now.requests - then.requests
        cost = item.tokens * (now.cost - then.cost) if now.priced > then.priced else None
        life.charge(item.tokens * (now.billed - then.billed), cost)
        self._alike.get((item.kind, item.content), {}).pop(life, None)
        self._size -= item.tokens

    # What they are billed

    def _rates(self, request: Request, usage: Usage) -> _Rates:
        for_an_hour = min(usage.cache_write_1h or 0, usage.cache_write or 0)
        written = (usage.cache_write or 0) - for_an_hour
        sizes = [usage.cache_read or 0, for_an_hour, written, usage.input or 0]
        prices = self._prices
        rates = prices.rates(Purchase.of(request), usage.prompt or 0, request.started_at)
        if rates is None or not rates.covers(usage):
            # A reported cost with no list price says nothing of the cache, so all tokens pay alike.
            if request.cost is None or not request.usage.total:
                return _Rates([(sum(sizes), 0.0)], None)
            each = request.cost / request.usage.total
            return _Rates([(sum(sizes), each)], each)
        unit = 1 / PICODOLLARS
        if request.cost is not None:
            listed = bill_of(replace(request, cost=None), prices).cost
            unit *= request.cost / listed if listed else 0
        paid = (rates.cache_read, rates.cache_write_1h or 0, rates.cache_write, rates.input)
        zones = [(size, rate * unit) for size, rate in zip(sizes, paid, strict=True)]
        return _Rates(zones, rates.output * unit)

    def _charge_prompt(self, usage: Usage, rates: _Rates) -> None:
        # Where the items add up to more than was measured, each is billed its share.
        scale = min((usage.prompt or 0) / self._size, 1) if self._size else 0
        ends = list(accumulate(size for size, _ in rates.zones))
        main = max(range(len(ends)), key=lambda at: rates.zones[at][0])
        start, stop, usual = ends[main] - rates.zones[main][0], ends[main], rates.zones[main][1]
        requests, priced, billed, cost = self._sums
        is_priced = rates.output is not None
        self._sums = _Sums(requests + 1, priced + is_priced, billed + scale, cost + scale * usual)
        if not is_priced:
            return
        for item, low, high in self._outside(start, stop, scale):
            extra = sum(
                (rate - usual) * max(min(high, end) - max(low, end - size), 0)
                for (size, rate), end in zip(rates.zones, ends, strict=True)
            )
            self._open[item.slot][0].charge(0, extra)

    def _outside(self, start: int, stop: int, scale: float) -> Iterator[tuple[Item, float, float]]:
        """Each item that is not wholly between two places in the prompt, and where it lies."""
        reached = 0.0
        for item in chain(self._preamble, self._history):
            if reached >= start:
                break
            yield item, reached, (reached := reached + item.tokens * scale)
        high = self._size * scale
        for item in chain(reversed(self._history), reversed(self._preamble)):
            low = high - item.tokens * scale
            if high <= stop or low < reached - 1e-6:
                break
            yield item, low, high
            high = low

    def _charge_output(self, entering: Sequence[Life], latest: int) -> None:
        """`latest` is the last step of the prompt before."""
        written, self._written = self._written, {}
        if "summary" in written:
            summaries = [life for life in entering if life.item.kind == "summary"]
            _share(summaries, written["summary"][0].output or 0, written["summary"][1])
        if "request" not in written:
            return
        usage, rate = written["request"]
        replies = [life for life in entering if life.item.kind in REPLY]
        # An older reply enters again where it was edited.
        replies = [life for life in replies if life.item.step > latest] or [
            life for life in replies if life.item.step == latest
        ]
        step = min((life.item.step for life in replies), default=0)
        replies = [life for life in replies if life.item.step == step]
        thoughts = [life for life in replies if life.item.kind == "reasoning"]
        output, reasoning = usage.output or 0, usage.reasoning or 0
        if reasoning:
            _share(thoughts, reasoning, rate)
            replies, output = [each for each in replies if each not in thoughts], output - reasoning
        _share(replies, output, rate)


def _share(lives: Iterable[Life], tokens: int, rate: float | None) -> None:
    listed = list(lives)
    if not listed:
        return
    for life, part in zip(
        listed, divide(tokens, [each.item.tokens for each in listed]), strict=True
    ):
        life.charge(part, None if rate is None else part * rate)
