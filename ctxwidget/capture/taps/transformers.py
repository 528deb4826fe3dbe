"""transformers' `generate`, and so its pipelines.

`generate` settles its many arguments, and hands a decoding method one row for each sequence, with
a mask. The counting hooks are on those methods, which are also reached by a `generate` that was
looked up before the block, or that a subclass or a wrapper overrides. A row's end is not read from
its padding, which may be any token, but from what the stopping criteria said of it at each step.
The hook on `generate` itself only tells when a call got by without any of those methods.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

import wrapt

from ...providers import fields
from ...providers.local import TransformersDecoder
from . import chat_templates, gate
from .generation import Generation, Model, Prompt, note_uncounted, watchers_of_call
from .patching import Hook, InheritedHook, Method
from .watchers import current_watchers

_LIBRARY = "transformers"
_WINDOWS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
_CACHES = ("cache", "past_key_values")


@dataclass(slots=True)
class _Call:
    """The outermost `generate`. It is seen once it is counted, or is known not to be."""

    is_seen: bool = False


_CALL: ContextVar[_Call | None] = ContextVar("ctxwidget_generate", default=None)
# An assistant's drafts are part of the request that they speed up.
_IS_ASSISTED: ContextVar[bool] = ContextVar("ctxwidget_assisted", default=False)


class _Steps(wrapt.ObjectProxy[Any]):
    """Stands in for the stopping criteria, and keeps their verdicts without waiting for a GPU."""

    def __init__(self, criteria: Any, start: int, rows: int) -> None:
        super().__init__(criteria)
        self._self_start, self._self_rows = start, rows
        self._self_verdicts: list[tuple[int, Any]] = []

    def __call__(self, ids: Any, *args: Any, **kwargs: Any) -> Any:
        verdict = self.__wrapped__(ids, *args, **kwargs)
        self._self_verdicts.append((ids.shape[1] - self._self_start, verdict))
        return verdict

    def outputs(self, result: Any) -> list[int]:
        """How many tokens each row has gained. `result` is `None` if there is none yet."""
        ends = [self._latest()] * self._self_rows
        for length, verdict in reversed(self._self_verdicts):
            for row, is_done in enumerate(verdict.tolist()):
                if is_done:
                    ends[row] = length
        # With no end token there is no padding, and a row that is done goes on with the others.
        is_padded = any(hasattr(each, "eos_token_id") for each in self.__wrapped__)
        return ends if is_padded else [max(ends)] * len(ends)

    def _latest(self) -> int:
        return self._self_verdicts[-1][0] if self._self_verdicts else 0


class _AssistedSteps(_Steps):
    """There is one row, and some versions also ask the criteria about drafts."""

    def outputs(self, result: Any) -> list[int]:
        return [self._latest()]


class _BeamSteps(_Steps):
    """The criteria judge candidates, and each sequence that is returned is one that they ended."""

    def __init__(self, criteria: Any, start: int, rows: int) -> None:
        super().__init__(criteria, start, rows)
        self._self_ended: list[Any] = []

    def __call__(self, ids: Any, *args: Any, **kwargs: Any) -> Any:
        verdict = super().__call__(ids, *args, **kwargs)
        self._self_ended.append(ids[verdict, self._self_start :])
        return verdict

    def outputs(self, result: Any) -> list[int]:
        if result is None:
            return [self._latest()] * self._self_rows
        ended = {tuple(row) for step in self._self_ended for row in step.tolist()}
        lengths = sorted({len(row) for row in ended})
        return [
            next((length for length in lengths if tuple(row[:length]) in ended), len(row))
            for row in getattr(result, "sequences", result)[:, self._self_start :].tolist()
        ]


class _Streamer(wrapt.ObjectProxy[Any]):
    """Has the counts recorded before the thread that reads the stream learns of its end."""

    def __init__(self, streamer: Any, on_end: Callable[[], None]) -> None:
        super().__init__(streamer)
        self._self_on_end = on_end

    def end(self) -> Any:
        self._self_on_end()
        return self.__wrapped__.end()


def _describe(model: Any) -> Model:
    name = model.config.name_or_path
    name = PurePath(name).name if PurePath(name).is_absolute() else name
    return Model(TransformersDecoder, name or type(model).__name__, _window_of(model.config))


def _window_of(config: Any) -> int | None:
    # An encoder and a decoder have a window each, and it is the encoder's that a prompt must fit.
    text = getattr(config, "encoder", None) if config.is_encoder_decoder else None
    text = text or getattr(config, "text_config", None) or config.get_text_config()
    stated = next(filter(None, (fields.window(getattr(text, n, None)) for n in _WINDOWS)), None)
    rope = getattr(text, "rope_parameters", None) or getattr(text, "rope_scaling", None) or {}
    if stated and rope.get("rope_type", rope.get("type")) == "yarn":
        trained = rope.get("original_max_position_embeddings") or 0
        return max(stated, int(trained * (rope.get("factor") or 1)))
    return stated


def _prompts(model: Any, ids: Any, given: Mapping[str, Any]) -> list[Prompt] | None:
    """One for each row, or `None` if the model reads something other than a row of tokens."""
    mask, rows = given.get("attention_mask"), len(ids)
    if ids.ndim != 2 or (mask is not None and (mask.ndim != 2 or len(mask) != rows)):
        return None
    if model.config.is_encoder_decoder:
        return _encoded_prompts(model, ids, given)
    embeds = given.get("inputs_embeds")
    # With a cache the ids may be only the new ones. A mask covers all, even one that was dropped.
    length = getattr(given["generation_config"], "_mask_length", None)
    lengths = _lengths(mask, rows, length or (ids if embeds is None else embeds).shape[1])
    cache: Any = next((given[name] for name in _CACHES if given.get(name) is not None), None)
    past = int(cache.get_seq_length()) if hasattr(cache, "get_seq_length") else 0
    cached = _lengths(None if mask is None else mask[:, :past], rows, past)
    is_whole = mask is None or mask.shape == ids.shape
    chats = chat_templates.chats_of(ids, mask) if is_whole else [None] * rows
    return [
        Prompt(tokens, min(held, tokens) or None, chat)
        for tokens, held, chat in zip(lengths, cached, chats, strict=True)
    ]


def _encoded_prompts(model: Any, ids: Any, given: Mapping[str, Any]) -> list[Prompt] | None:
    """What the encoder read, and what the decoder is given after its start token."""
    if model.main_input_name != "input_ids":
        return None
    read = _lengths(given.get("attention_mask"), len(ids), given["encoder_outputs"][0].shape[1])
    forced = _lengths(given.get("decoder_attention_mask"), len(ids), ids.shape[1])
    return [Prompt(first + second - 1) for first, second in zip(read, forced, strict=True)]


def _lengths(mask: Any, rows: int, length: int) -> list[int]:
    return [length] * rows if mask is None else mask.ne(0).sum(-1).tolist()


def _returned(prompts: list[Prompt], config: Any) -> list[Prompt]:
    """Of each prompt's beams, as many as there will be sequences."""
    beams, kept = config.num_beams, config.num_return_sequences or 1
    return [prompt for row, prompt in enumerate(prompts) if row % beams < kept]


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _ending_on_error(streamer: Any) -> Iterator[None]:
    """If the model is held back, the thread that reads its stream must not wait for ever."""
    try:
        yield
    except BaseException:
        if streamer is not None:
            streamer.end()
        raise


def _mark_seen() -> None:
    if (call := _CALL.get()) is not None:
        call.is_seen = True


def _wrap_decoding(kind: type[_Steps], decode: Method) -> Method:
    def watched_decode(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        _mark_seen()
        if _IS_ASSISTED.get() or not (watchers := watchers_of_call(_LIBRARY)):
            return decode(model, *args, **kwargs)
        generation, steps = Generation(watchers), None
        with generation.faults:
            ids = args[0] if args else kwargs["input_ids"]
            # `generate` gives all else by name, and a caller that does not is of another kind.
            prompts = _prompts(model, ids, kwargs) if len(args) < 2 else None
            if prompts is None:
                note_uncounted(watchers, f"{type(model).__name__}.generate")
            else:
                if kind is _BeamSteps:
                    prompts = _returned(prompts, kwargs["generation_config"])
                described = _describe(model)
                steps = kind(kwargs["stopping_criteria"], ids.shape[1], len(prompts))
        if steps is None or prompts is None:
            return decode(model, *args, **kwargs)

        def end(result: Any = None, error: BaseException | None = None) -> None:
            outputs = None
            with generation.faults:
                outputs = steps.outputs(result)
            generation.end(outputs, error)

        kwargs["stopping_criteria"] = steps
        if (streamer := kwargs.get("streamer")) is not None:
            kwargs["streamer"] = _Streamer(streamer, end)
        try:
            with _ending_on_error(streamer):
                generation.begin(described, prompts)
            with _setting(_IS_ASSISTED, kind is _AssistedSteps):
                result = decode(model, *args, **kwargs)
            end(result)
        except BaseException as error:
            end(error=error)
            raise
        return result

    return watched_decode


def _wrap_generate(generate: Method) -> Method:
    def watched_generate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _CALL.get() is not None or _IS_ASSISTED.get() or not (watchers := current_watchers()):
            return generate(model, *args, **kwargs)
        with _ending_on_error(kwargs.get("streamer")):
            gate.admit(0)
        with _setting(_CALL, call := _Call()):
            result = generate(model, *args, **kwargs)
        if not call.is_seen:
            note_uncounted(watchers, f"{type(model).__name__}.generate")
        return result

    return watched_generate


def _wrap_continuous_batching(add_request: Method) -> Method:
    def watched_add_request(*args: Any, **kwargs: Any) -> Any:
        _mark_seen()
        if watchers := watchers_of_call(_LIBRARY):
            gate.admit(0)
            note_uncounted(watchers, "ContinuousBatchingManager.add_request")
        return add_request(*args, **kwargs)

    return watched_add_request


_MIXIN = ("transformers.generation.utils", "GenerationMixin")
_BATCHING = (
    "transformers.generation.continuous_batching.continuous_api",
    "ContinuousBatchingManager",
)
HOOKS = (
    InheritedHook(*_MIXIN, "generate", _wrap_generate),
    Hook(*_MIXIN, "_sample", partial(_wrap_decoding, _Steps)),
    Hook(*_MIXIN, "_beam_search", partial(_wrap_decoding, _BeamSteps)),
    Hook(*_MIXIN, "_assisted_decoding", partial(_wrap_decoding, _AssistedSteps)),
    Hook(*_BATCHING, "add_request", _wrap_continuous_batching, is_optional=True),
    *chat_templates.HOOKS,
)
