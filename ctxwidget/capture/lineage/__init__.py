"""Which conversation a request belongs to, from its label, its server links or its content.

A `Line` is a conversation as of its latest request. A new request is a `Prompt`. The `index` gives
the few lines that it might go on from, `matching` judges each, and one that matches none begins a
line. Then `drops` tells whether history was lost, `family` finds a subagent's parent, and
`election` chooses the main conversation. `placing` runs these steps and writes to the ledger.
"""

from .line import Line
from .placing import Lineage

__all__ = ["Line", "Lineage"]
