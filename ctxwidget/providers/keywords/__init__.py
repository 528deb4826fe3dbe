"""The keywords of an SDK's call, read as the request that the SDK would make of them.

No URL says which format they are in, so `calls` tells it from their names and the shape of the
messages. `values` writes SDK objects as JSON, and `gemini` does what that SDK does to its loose
arguments. The format's own parser does the rest.
"""
