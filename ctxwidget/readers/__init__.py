"""Logs: a file or a folder in, runs out.

A `Reader` says which paths are its own, and yields a `LoggedRun` for each run that one holds, so an
archive or a database of many runs is one more reader. A run is only its events, in any format that
a provider knows. They go through the same recorder as live traffic, and so come to the same
figures. `registry` picks the reader for a path, and makes a meter of each run.

`json_log` is the reader of last resort, for one run in a file of JSON objects. It also serves
`follow`, so it can be asked again for what a file has gained. `claude_transcripts` adds a session's
subagents to it, whose files lie beside the session's own. `own_files` keeps a log from
being overwritten, and ctxwidget's other files from being taken for logs.
"""
