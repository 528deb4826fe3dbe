"""The wire formats: one module or small package for each, with all that is particular to it.

A format's `Decoder` class is its whole description. An instance turns the events of one input into
the core's neutral events. The class says which URLs its requests go to, and gives the parser for
their bodies, the wordings of its overflow errors, and where its servers state a window. Third
parties subclass the same class, through `ctxwidget.formats`, and `third_party` checks their work.

Decoders do no I/O and never see the ledger. Only `recording.recorder` drives them, so a format
behaves alike whether it is watched, fed, traced or read from a file.

Nearly every event of a stream is a text delta that says nothing, so each decoder has a quick test
for those (`skips`, `skips_bytes`), which runs before any lock or parsing. `registry` lists the
formats. `fields`, `counts`, `bodies`, `overflow` and `model_lists` are what several of them share.
"""
