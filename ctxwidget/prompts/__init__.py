"""Request bodies reduced to items: the kind, size, tool and digest of each block, and no text.

A provider's `RequestParser` says where a body keeps its tools, system prompt and messages, and how
to read one such piece with a `PromptWriter`. The writer is the last code that sees any text. It
estimates each block's tokens (`sizing`) and takes a keyed hash of it (`digests`).

An agent sends its whole history with every request, so nearly all of a body was seen before. The
`Outliner` hashes each piece as raw bytes, which costs next to nothing, and reads only the pieces
that the same agent's last body lacked.

Items are all that the rest of the package knows of a prompt. They tell which conversation a
request goes on from, what fills the window, and why a cache missed.
"""
