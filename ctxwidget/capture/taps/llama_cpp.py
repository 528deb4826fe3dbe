"""llama-cpp-python. Its streams carry no usage, so tokens are counted as the model yields them.

Every completion and chat, streamed or not, goes through `_create_completion`, which draws tokens
from `self.generate`. It is handed a stand-in for `self` that counts them, so a stream is still
counted if it is read after its block, when the hooks are gone.
"""

import re
import sys
from collections.abc import Generator, Sequence
from contextvars import ContextVar
from functools import partial
from inspect import signature
from pathlib import PurePath
from typing import Any

import wrapt

from ...providers.local import LlamaCppDecoder, as_templated, chat_json
from . import gate
from .generation import Generation, Model, Prompt, note_uncounted, watchers_of_call
from .patching import Hook, Method
from .watchers import Caller, SharedFaults, Watcher, current_watchers, meters_of

Stream = Generator[Any, Any, Any]

_LIBRARY = "llama_cpp"
_TOO_LONG = re.compile(r"Requested tokens \((\d+)\) exceed context window")
_CHAT: ContextVar[bytes | None] = ContextVar("ctxwidget_llama_chat", default=None)
# An outer hook has accounted for the tokens that are sampled now.
_IS_SEEN: ContextVar[bool] = ContextVar("ctxwidget_llama_seen", default=False)


class _Run:
    """One request. It begins when its first token is asked for."""

    is_awaited = False

    def __init__(self, watchers: list[Watcher], llama: Any) -> None:
        self._generation, self._llama, self._chat = Generation(watchers), llama, _CHAT.get()
        self._caller: Caller | None = None
        self._output, self._last_token = 0, -1
        self._is_over = False

    def tokens(self, stream: Stream, prompt: Sequence[int], *, held: int = 0) -> Stream:
        """What `Llama.generate` yields. The model already holds `held` tokens before the prompt."""
        with self._generation.faults:
            if self._chat is not None:
                text = partial(self._llama.detokenize, prompt, special=True)
                self._chat = as_templated(self._chat, lambda: text().decode(errors="replace"))
        self._begin(held + len(prompt))
        sent = None
        while True:
            try:
                self._last_token = stream.send(sent)
            except StopIteration:
                return
            self._output += 1
            # What a caller sends is a draft, which the model goes on to check.
            sent = yield self._last_token

    def chunks(self, stream: Stream) -> Stream:
        """A completion's chunks. Its caller need not read past the one that says why it ended."""
        try:
            for chunk in stream:
                with self._generation.faults:
                    if chunk["choices"][0]["finish_reason"] is not None:
                        self.end()
                yield chunk
        except BaseException as error:
            if self._caller is None and (too_long := _TOO_LONG.match(str(error))):
                self._begin(int(too_long[1]))
            self.end(error)
            raise
        self.end()

    def bare_tokens(self, tokens: Stream) -> Stream:
        """`generate` has no end of its own, so a caller that stops reading has completed it."""
        try:
            yield from tokens
        except GeneratorExit:
            raise
        except BaseException as error:
            self.end(error)
            raise
        finally:
            self.end()

    def end(self, error: BaseException | None = None) -> None:
        if not self._is_over:
            self._report(error)
            self._is_over = True
            for watcher in self._generation.watchers:
                watcher.responses.pop(self, None)

    def settle_if_left(self, *, is_interrupted: bool) -> None:
        if self._caller is not None and self._caller.has_moved_on():
            self._report(GeneratorExit())

    def _begin(self, prompt: int) -> None:
        llama, model = self._llama, None
        with self._generation.faults:
            model = Model(LlamaCppDecoder, PurePath(llama.model_path).name, llama.n_ctx())
        self._caller = Caller()
        for watcher in self._generation.watchers:
            watcher.responses[self] = self
        if model is not None:
            self._generation.begin(model, [Prompt(prompt, chat=self._chat)])

    def _report(self, error: BaseException | None) -> None:
        outputs = None
        with self._generation.faults:
            # The library's own `usage` leaves the end token out.
            outputs = [self._output - (self._output > 0 and self._has_end_token())]
        self._generation.end(outputs, error)

    def _has_end_token(self) -> bool:
        library, model = sys.modules[_LIBRARY], self._llama._model
        # A model that was closed has freed its vocabulary.
        if model.model is None:
            return False
        is_end = getattr(library, "llama_vocab_is_eog", None) or library.llama_token_is_eog
        return bool(is_end(getattr(model, "vocab", model.model), self._last_token))


class _Counted(wrapt.ObjectProxy[Any]):
    """Stands in for a `Llama` in one completion."""

    def __init__(self, llama: Any, run: _Run) -> None:
        super().__init__(llama)
        self._self_run = run

    def generate(self, tokens: Sequence[int], *args: Any, **kwargs: Any) -> Stream:
        return self._self_run.tokens(self.__wrapped__.generate(tokens, *args, **kwargs), tokens)


def _with(variable: ContextVar[Any], value: object, stream: Stream) -> Stream:
    """The same stream, with `variable` set while it works and not while its reader does."""
    sent = None
    try:
        while True:
            token = variable.set(value)
            try:
                item = stream.send(sent)
            except StopIteration:
                return
            finally:
                variable.reset(token)
            sent = yield item
    finally:
        stream.close()


def _wrap_completion(complete: Method) -> Method:
    def watched_complete(llama: Any, /, *args: Any, **kwargs: Any) -> Any:
        if watchers := watchers_of_call(_LIBRARY):
            run = _Run(watchers, llama)
            stream = run.chunks(complete(_Counted(llama, run), *args, **kwargs))
        else:
            stream = complete(llama, *args, **kwargs)
        return _with(_IS_SEEN, True, stream)

    return watched_complete


def _wrap_chat(complete: Method) -> Method:
    def watched_complete(llama: Any, /, *args: Any, **kwargs: Any) -> Any:
        chat = None
        if watchers := current_watchers():
            # Wrong arguments are the library's to refuse.
            given = dict(zip(list(signature(complete).parameters)[1:], args, strict=False)) | kwargs
            with SharedFaults(meters_of(watchers)):
                chat = chat_json(
                    given.get("messages", ()), given.get("tools") or given.get("functions")
                )
        token = _CHAT.set(chat)
        try:
            result = complete(llama, *args, **kwargs)
        finally:
            _CHAT.reset(token)
        # A handler that calls tools may begin its completions only as its stream is read.
        return _with(_CHAT, chat, result) if isinstance(result, Generator) else result

    return watched_complete


def _wrap_generate(generate: Method) -> Method:
    def watched_generate(llama: Any, /, tokens: Sequence[int], *args: Any, **kwargs: Any) -> Any:
        stream = generate(llama, tokens, *args, **kwargs)
        if _IS_SEEN.get():
            return stream
        if watchers := watchers_of_call(_LIBRARY):
            given = signature(generate).bind(llama, tokens, *args, **kwargs).arguments
            held = 0 if given.get("reset", True) else llama.n_tokens
            run = _Run(watchers, llama)
            stream = run.bare_tokens(run.tokens(stream, tokens, held=held))
        return _with(_IS_SEEN, True, stream)

    return watched_generate


def _wrap_sample(sample: Method) -> Method:
    def watched_sample(*args: Any, **kwargs: Any) -> Any:
        if not _IS_SEEN.get() and (watchers := watchers_of_call(_LIBRARY)):
            gate.admit(0)
            note_uncounted(watchers, "Llama.sample")
        return sample(*args, **kwargs)

    return watched_sample


_LLAMA = ("llama_cpp.llama", "Llama")
HOOKS = (
    Hook(*_LLAMA, "_create_completion", _wrap_completion),
    Hook(*_LLAMA, "create_chat_completion", _wrap_chat),
    Hook(*_LLAMA, "generate", _wrap_generate),
    Hook(*_LLAMA, "sample", _wrap_sample),
)
