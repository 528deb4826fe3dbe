"""Monitors in other processes, reporting to a collection in this one.

A worker sends its run's saved file as it grows, each piece with its offset, and waits until the
piece has left its hands. So a kill loses nothing that was sent, and a piece that comes twice or
early changes nothing. Pieces are JSON: nothing that arrives is unpickled.

`pieces.py` has the two ends, `routes.py` what carries a piece between them, and `reporter.py` the
object that a user passes to tasks.
"""
