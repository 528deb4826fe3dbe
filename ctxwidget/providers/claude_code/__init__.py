"""What Claude Code writes: its stream, its transcripts and its status line.

The stream and a transcript show the same messages, which hold Anthropic's own usage. Neither shows
every request (a compaction's, a title's, a subagent's last), so the bill comes from the session's
running totals, and only the context comes from the requests. No row holds the system prompt or the
tools, and rows are sized by their length alone, since a folder of transcripts can be gigabytes.
"""
