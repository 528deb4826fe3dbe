"""The accounting. It does no I/O, and knows no SDK and no provider's field names.

Everything that is known is a list of immutable `records`, the `ledger`. A record that turns out to
be incomplete, as a request does with each event of its stream, is replaced by a revision with the
same number. Every figure (`context`, `bills`, `capacity`, `notices`) is a function of those
records, so saving them saves all, and a figure cannot drift from what a saved file gives.

News arrives as `events`, which no provider owns. The `writer` alone turns them into records, and
holds the rules for that; `requests` and `totals` do its arithmetic, and `indexing` its filing.

Readers pull. A bill or a chart holds a `Cursor` and pays for what changed since it last looked, so
an event costs the same after a million others. Money is summed in whole picodollars, which makes
taking a revised record back out of a sum exact. An absent count is `None`, and never 0.

`meter` puts a ledger, the user's settings and the figures behind one lock.
"""
