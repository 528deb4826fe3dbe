"""A conversation whose prompts are lists of items with chosen sizes, and no text."""

import ctxwidget
from ctxwidget.core import events, writer
from ctxwidget.core.channel import Channel
from ctxwidget.core.contents import Item
from ctxwidget.core.usage import Usage

PRICES = {
    "m": {"input": 2, "cache_read": 0.2, "cache_write": 2.5, "cache_write_1h": 4, "output": 8}
}


def item(kind, tokens, tool=None, *, text=None):
    """An item that is estimated at `tokens`, framing included. `text` tells equal ones apart."""
    digest = int.from_bytes(f"{text or tokens}".encode()[-7:])
    return Item(kind, tokens - 4, tool, digest)


def rows(frame, *columns):
    table = frame[list(columns)].astype(object)
    return [tuple(row) for row in table.where(table.notna(), None).to_numpy()]


def parts(monitor, request=None):
    found = rows(monitor.breakdown(request), "kind", "tool", "tokens")
    return {tool or kind: tokens for kind, tool, tokens in found}


def write(monitor, channel, *news):
    """Give the ledger events that no wire format could, such as prompts of chosen sizes."""
    for event in news:
        writer.write(monitor._meter.ledger, channel, event)
    monitor._meter.publish()


class Talk:
    """Tells a monitor of requests, with their bodies (`send`) or as a harness would (`log`)."""

    def __init__(self, format="anthropic", venue="api", **options):
        self.monitor = ctxwidget.ContextMonitor(prices=PRICES, **options)
        self.channel = Channel(format, venue=venue, is_live=False)
        self._positions = {}

    def tell(self, *news):
        write(self.monitor, self.channel, *news)

    def send(self, items, usage, *, model="m", at=None, outcome="completed", **more):
        """`usage` may be just the prompt's size."""
        usage = Usage(usage) if isinstance(usage, int) else usage
        contents = None if items is None else self._contents(items)
        self.tell(
            events.RequestStarted(
                model=model, usage=usage, contents=contents, at=at, outcome=outcome, **more
            )
        )
        return self.monitor

    def log(self, items, usage, **more):
        self.tell(events.ItemsAppended(items=items))
        return self.send(None, usage, **more)

    def compact(self, **more):
        self.tell(events.CompactionSeen(status="completed", **more))

    def _contents(self, items):
        self.tell(events.ThresholdStated(tokens=None))
        table = self.monitor._meter.ledger.main.items
        new, ranges = [], []
        for each in items:
            if each not in self._positions:
                self._positions[each] = len(table) + len(new)
                new.append(each)
            position = self._positions[each]
            if ranges and ranges[-1] == position:
                ranges[-1] += 1
            else:
                ranges += [position, position + 1]
        return table.pack(new, ranges, is_whole=True)

    def forget(self, each):
        """Make the item take a new place in the table when it is next sent."""
        del self._positions[each]
