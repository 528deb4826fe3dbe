"""Codex: its rollout files, and what `codex exec --json` prints.

`exec` shows no request, only the thread's running total at the end of each turn. A rollout has
each request's counts, and repeats them freely, so the running total tells what is new.
"""
