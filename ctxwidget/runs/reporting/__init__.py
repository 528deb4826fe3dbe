"""Monitors in other processes, reporting to a collection in this one.

A worker sends its run's saved file as it grows, each piece with its offset, and waits until the
piece has left its hands. So a kill loses nothing that was sent, and a piece that comes twice or
early changes nothing. Pieces are JSON: nothing that arrives is unpickled.

A pool ends idle workers as abruptly as a kill does, so a lost connection proves nothing. A report
broke off if a piece is missing, or if more was due: a request was in flight, a `watch` block was
open, or the worker left before its piece was answered.

`pieces.py` has the two ends, `routes.py` what carries a piece between them, and `reporter.py` the
object that a user passes to tasks.
"""
