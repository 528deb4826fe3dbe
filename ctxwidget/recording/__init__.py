"""The one way in. Whatever is watched, tracked, fed, traced or read from a file goes through here.

A source of traffic asks its meter's `Recorder` for an `Input`, and hands that each raw event:

    raw event ─► decoder ─► duplicates ─► lineage ─► overflow errors ─► core.writer ─► listeners

So no route has rules of its own. They differ only in what they know (a tap has the request's body
and URL, a file has times) and in what an error does: live, it becomes a notice and the user's loop
goes on; from a file, it is raised for the reader to name the line.

`labels` holds what the user says about their own loop, `duplicates` counts once a call that comes
by two routes, and `lineage` finds the conversation of a request whose body was seen. None of them
writes. They yield events, which the recorder alone passes to the ledger's writer.
"""
