"""Many runs: loading them, billing what they share once, tabulating and comparing them.

Users hold a `Runs` (`collection.py`). Its state is a `RunSet` (`run_set.py`), which listens to each
member's meter. A change only marks that run, and figures are worked out when they are asked for, so
an agent pays almost nothing for being in a collection. Tables, text and `comparing/` all read the
`RunSet`, and know nothing of `Runs`.

Runs can overlap: a forked or resumed session's log repeats its origin's requests. `copies.py` finds
these and gives each `Member` corrections, which void what another run is billed for. The member's
own ledger is never changed, so a monitor reads the same inside a collection as outside it.

Runs arrive in three ways. A user adds a monitor. `loading.py` reads files, which `finding.py` lists
and `pool.py` spreads over the cores. Or other processes send theirs live, through `reporting/`.
`following/` loads a folder and then keeps up with it.
"""
