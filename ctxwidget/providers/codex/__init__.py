"""Codex: its rollout files, what `codex exec --json` prints, and its app server's messages.

`exec` shows no request, only the thread's running total at the end of each turn. The others have
each request's counts, and repeat them freely, so the running total tells what is new.
"""
