"""OpenCode's sessions, from an export or from its store.

Unlike a log, these are records that OpenCode changes in place, so a session is decoded whole, with
the sessions of its subagents. `records` has their shapes, and `decoder` plays them in order.
"""
