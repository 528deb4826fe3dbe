"""Exit statuses, and printing text that came from a file."""

import sys

from ..core.encoding import printable

OK, OVER_LIMIT, TROUBLE, INTERRUPTED, BROKEN_PIPE = 0, 1, 2, 130, 141


def say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))))


def complain(message: str) -> None:
    print(f"ctxwidget: {printable(message)}", file=sys.stderr)
