"""`follow_runs`: a collection that keeps up with a folder.

Each look takes a `snapshot` of the folder, which opens no file. The `follower` gives each changed
file to the logs that are read from it, which their readers name, and searches the folder as
`load_runs` does only when there may be a log more or fewer. A `followed_log` is then read again by
the code that `load_runs` uses, so the two cannot come to differ.

There are two short cuts. A reader of many runs can pass over those that are unchanged, and a Claude
Code transcript, which can be very long, is read on from where it was left.
"""
