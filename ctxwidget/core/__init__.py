"""The accounting. It does no I/O and knows no provider's field names.

Decoders emit `events`. The `tracker` turns them into `records` in the `ledger`. Every figure
(`context`, `bills`, `capacity`) is a function of those records, so saving the records saves all.
`meter` ties these together behind one lock.
"""
