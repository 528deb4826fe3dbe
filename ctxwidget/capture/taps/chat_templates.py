"""Which chat a row of token ids was made from, for transformers, whose `generate` sees only ids.

A chat template gives ids, or a text that a tokenizer then makes ids of. The chat waits here under
a hash of each, until newer ones crowd it out or nothing is watched any more.
"""

import inspect
import sys
from array import array
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import compress
from typing import Any

from ...core.forks import new_lock
from ...prompts import digests
from ...providers.local import as_templated, chat_json
from ...recording.recorder import recorder_of
from .patching import Hook, Method
from .watchers import current_watchers, meters_of

_MOST_BYTES = 16 * 2**20


class _Waiting:
    """Chats as JSON, by the hash of a text or of ids, the oldest first."""

    def __init__(self) -> None:
        self.chats: dict[int, bytes] = {}
        self._size, self._lock = 0, new_lock()

    def put(self, key: int, chat: bytes) -> None:
        with self._lock:
            self._size += len(chat) - len(self.chats.pop(key, b""))
            self.chats[key] = chat
            while self._size > _MOST_BYTES and len(self.chats) > 1:
                self._size -= len(self.chats.pop(next(iter(self.chats))))

    def clear(self) -> None:
        with self._lock:
            self.chats.clear()
            self._size = 0


_waiting = _Waiting()
forget = _waiting.clear


def chats_of(ids: Any, mask: Any) -> list[bytes | None]:
    """For each row of a batch, the chat that it was made from, if that was seen."""
    if not _waiting.chats:
        return [None] * len(ids)
    return [_waiting.chats.get(_key_of(row)) for row in _unpadded(ids, mask)]


def _key_of(prompt: str | Sequence[int]) -> int:
    data = digests.utf8(prompt) if isinstance(prompt, str) else array("q", prompt).tobytes()
    return digests.hash_of(data)


def _rows(values: Any) -> list[list[int]]:
    """A tensor, an array or a list, of one row or of several."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if not len(values) or isinstance(values[0], int):
        return [values]
    return [row.tolist() if hasattr(row, "tolist") else row for row in values]


def _unpadded(ids: Any, mask: Any) -> list[list[int]]:
    if mask is None:
        return _rows(ids)
    return [list(compress(*pair)) for pair in zip(_rows(ids), _rows(mask), strict=True)]


def _file(result: Any, chats: Sequence[bytes | None], tokenizer: Any) -> None:
    """Put each chat under what a template or a tokenizer made of it."""
    made: Sequence[Any]
    if isinstance(result, str):
        made = [result]
    elif isinstance(result, Mapping):
        made = _unpadded(result["input_ids"], result.get("attention_mask"))
    elif isinstance(result, list) and result and isinstance(result[0], str):
        made = result
    else:
        made = _rows(result)
    # A text that was cut into several rows is no chat.
    if len(made) != len(chats):
        return
    pad = getattr(tokenizer, "pad_token_id", None)
    for prompt, chat in zip(made, chats, strict=True):
        if chat is not None:
            _waiting.put(_key_of(prompt), chat)
            if not isinstance(result, Mapping) and isinstance(prompt, list) and pad in prompt:
                # With no mask, `generate` may make one from the padding.
                _waiting.put(_key_of([token for token in prompt if token != pad]), chat)


def _chats_given(arguments: Mapping[str, Any]) -> list[bytes]:
    given = arguments["conversation"]
    is_batch = isinstance(given, list | tuple) and (
        isinstance(given[0], list | tuple) or hasattr(given[0], "messages")
    )
    tools = [
        sys.modules["transformers.utils"].get_json_schema(tool) if callable(tool) else tool
        for tool in arguments.get("tools") or ()
    ]
    return [
        chat_json(getattr(chat, "messages", chat), tools, arguments.get("documents"))
        for chat in (given if is_batch else [given])
    ]


def _rendered(apply: Method, call: inspect.BoundArguments) -> str:
    """What the template writes for the call's first chat. A batch shares its tools."""
    as_text = {"tokenize": False, "return_dict": False, "return_assistant_tokens_mask": False}
    for name, value in as_text.items():
        if name in call.signature.parameters:
            call.arguments[name] = value
        else:
            call.arguments.setdefault("kwargs", {})[name] = value
    text = apply(*call.args, **call.kwargs)
    return str(text if isinstance(text, str) else text[0])


def _note_unread(error: Exception) -> None:
    """The counts will stand, and only the breakdown is lost."""
    for meter in meters_of(current_watchers()):
        meter.faults.record(error)
        with meter.faults:
            recorder_of(meter).notice("unread_request", "transformers")


def _wrap_template(apply: Method) -> Method:
    def watched_apply(tokenizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = apply(tokenizer, *args, **kwargs)
        if current_watchers():
            try:
                call = inspect.signature(apply).bind(tokenizer, *args, **kwargs)
                text = cache(partial(_rendered, apply, call))
                chats = [as_templated(each, text) for each in _chats_given(call.arguments)]
                _file(result, chats, tokenizer)
            except Exception as error:
                _note_unread(error)
        return result

    return watched_apply


def _wrap_tokenize(tokenize: Method) -> Method:
    def watched_tokenize(tokenizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = tokenize(tokenizer, *args, **kwargs)
        if _waiting.chats:
            try:
                given = args[0] if args else kwargs.get("text")
                chats = [
                    _waiting.chats.get(_key_of(text)) if isinstance(text, str) else None
                    for text in (given if isinstance(given, list | tuple) else [given])
                ]
                if any(chats):
                    _file(result, chats, tokenizer)
            except Exception as error:
                _note_unread(error)
        return result

    return watched_tokenize


_TOKENIZER = ("transformers.tokenization_utils_base", "PreTrainedTokenizerBase")
_OTHER_TEMPLATES = (
    ("transformers.processing_utils", "ProcessorMixin"),
    ("transformers.tokenization_mistral_common", "MistralCommonBackend"),
)
HOOKS = (
    *(
        Hook(*owner, "apply_chat_template", _wrap_template, is_optional=True)
        for owner in (_TOKENIZER, *_OTHER_TEMPLATES)
    ),
    Hook(*_TOKENIZER, "__call__", _wrap_tokenize, is_optional=True),
    Hook(*_TOKENIZER, "encode", _wrap_tokenize, is_optional=True),
)
