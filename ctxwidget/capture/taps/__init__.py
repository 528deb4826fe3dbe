"""Observing model calls inside the libraries that carry them, with one module for each library.

SDKs and frameworks are many and change often, but nearly all send their requests through a few
HTTP libraries. Tapping those sees every SDK at once, and sees what the provider really said rather
than what a framework made of it. No library is imported for this: each module here only lists
`HOOKS` by name, and `patching` puts them in place if and when the library is loaded. They stay for
as long as anything is watched.

A call goes like this. The hook, built by `sending`, asks `watchers` whose call it is. Anything but
a model call passes untouched. For a model call it opens an `exchange`, lets the library send, and
puts a proxy from `stream_proxy` in front of the response's body. The proxy reads nothing itself:
it shows the exchange the bytes that the caller reads, when the caller reads them, and `splitters`
cuts those into events. One library is often another's transport, as urllib3 is requests'. Then
the outermost hook counts, and the inner ones pass the call on.

Tracers and mocks patch the same libraries, and undo their patches in ways that assume that they
are alone: one restores a method that it saved earlier, another peels off whichever wrapper is on
top. So we keep off the methods that they use. A hook is on a private method beside theirs, or
where there is none, on the lookup of theirs. A hook that is displaced all the same is put back
when a block next begins or ends, and the monitors that may have missed a call are told.

If a block has limits, `gate` is asked before the exchange is opened, and may raise instead.

The open blocks live in a context variable, which asyncio's tasks inherit. `threads` carries it to
threads, pools and greenlets, which do not.
"""
