"""Which conversation a request belongs to, where nothing but its body says.

A notebook sends the requests of agents, subagents, judges and rollouts down one socket, and each
has a window of its own. Each conversation is known by its `Head`: its latest request and the reply
to it. A new request is a `Prompt`, and `placing` takes it through these steps:

1. A label, a span or a server's link settles it. `links` puts back the history that a server holds.
2. Otherwise the `index` gives the few heads that it might go on from, and `matching` judges each,
   with `restarts` for a history that a summary replaced. If none fits, a conversation begins, and
   `subagents` looks for the tool call that it serves.
3. `drops` tells whether the history lost something that nobody reported.
4. `election` decides whether it takes the gauge.

Content is evidence and not proof, so each request records how it was placed, and a subagent that
nothing stated is marked as a guess. This package only reads the ledger. It yields its conclusions
as events, as a decoder does, and can be rebuilt from the records at any time.
"""
