"""Observing model calls inside the libraries that carry them, with one module for each library.

While anything is watched, `patching` wraps the one function through which each library sends a
request. The wrapper asks `watchers` whose call this is and opens an `exchange`, which is shown the
response's bytes as the caller reads them. `framing` cuts those into events for a decoder.
"""
