"""Model calls that are sent while a block is open, and that no meter can count.

One is in a format that is not read. Another comes from outside every block, such as from a thread
that was already running, or from a forked child. Each becomes a notice once the server accepts it.
"""

import os
import re
from collections.abc import Callable

import msgspec

from ...core.notices import NoticeKind
from ...providers.bodies import has_turns
from .exchange import Listener
from .watchers import Watcher, forked_calls, note_missed_call

_PROMPTS = ("messages", "contents", "input", "inputs", "prompt", "message", "query", "texts")
_EMPTY = {b"null", b'""', b"[]", b"{}"}
# These take a model and a prompt, and bill no tokens: they count, screen, store or set up.
_FREE = re.compile(
    r"count[-_]?tokens|compute_?tokens|tokenize|token[-_]count|input_tokens|moderations"
    r"|/(?:fine_tuning/jobs|tuningJobs|tunedModels|cachedContents|assistants|evals|agents|triggers)"
    r"(?:/[^/:]+)?$|/api/(?:create|show)$|/apply-template$|/realtime/\w*(?:sessions|secrets)$",
    re.IGNORECASE,
)
# These run a model, though the body may be a form, or name no model or no prompt.
_BILLED = re.compile(
    r"/(?:v1|deployments/[^/]+)/(?:images/(?:generations|edits|variations)"
    r"|audio/(?:speech|transcriptions|translations)|videos(?:/edits|/extensions|/[^/]+/remix)?"
    r"|realtime/calls(?:/[^/]+/accept)?|live/sessions|agents/sessions/[^/]+/events)$"
    r"|/threads/(?:thread_[^/]+/)?runs(?:/[^/]+/submit_tool_outputs)?$"
    # Anthropic's managed agents
    r"|/v1/(?:sessions/sesn_[^/]+/events|deployments/depl_[^/]+/run|dreams)$"
    r"|/publishers/[^/]+/models/[^/]+:\w*[pP]redict\w*$|/v1\w*/models/[^/]+:predictLongRunning$"
    r"|/models/imagen[^/]+:predict$"
    # Cloudflare
    r"|/(?:ai/run|workers-ai)/@"
    # Bedrock and its agents
    r"|^/model/.+/invoke[a-z-]*$|^/(?:async-invoke|retrieveAndGenerate(?:Stream)?|harnesses/invoke)$"
    r"|/agentAliases/[^/]+/sessions/[^/]+/text$|^/flows/[^/]+/aliases/[^/]+$"
)
# A run of an eval samples only if it names a model.
_EVAL_RUN = re.compile(r"/evals/[^/]+/runs$")
# A server that runs one model needs no name for it: llama.cpp, TGI, SGLang, SageMaker.
_ONE_MODEL = re.compile(r"^/(?:completion|infill|generate(?:_stream)?)$|^/endpoints/.+/invocations")
# Such an endpoint may as well serve a regression, which takes "inputs" and no prompt.
_ENDPOINT = re.compile(r"/(?:serving-)?endpoints/.+/invocations")
_TEXT_PROMPT = re.compile(rb'[\[\s]*(?:"|\{\s*"(?:role|content|type)")')
_SAMPLING = re.compile(rb'"(?:n_predict|max_(?:new_)?tokens|temperature|sampling_params)"')
_REALTIME = re.compile(r"/(?:v1|openai)/(?:realtime|live)\b|BidiGenerate")
# An account's id or a key, as some gateways have in their paths.
_SECRET_LIKE = re.compile(r"[^/]{24,}")
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def looks_like_model_call(path: str, body: bytes) -> bool:
    """Its path is known to run a model, or it has a prompt and names a model."""
    if _FREE.search(path):
        return False
    if _BILLED.search(path) or (_EVAL_RUN.search(path) and b'"model"' in body):
        return True
    try:
        fields = _fields_of(body)
        names_model = bytes(fields.get("model") or fields.get("modelId") or b"").startswith(b'"')
        # With an empty prompt, a request only loads the model.
        has_prompt = {bytes(fields.get(name, b"null")) for name in _PROMPTS} - _EMPTY
        if names_model and has_prompt:
            return True
        if _ONE_MODEL.search(path) and _SAMPLING.search(body):
            return True
        prompt = bytes(fields.get("prompt") or fields.get("input") or b"")
        if _ENDPOINT.search(path) and _TEXT_PROMPT.match(prompt):
            return True
    except (ValueError, RecursionError):
        return False
    names_one_in_path = re.search(
        "model|chat|complet|generat|infer|predict|invocations", path, re.I
    )
    is_sampled = names_one_in_path or fields.keys() & {"max_tokens", "temperature"}
    return bool(is_sampled) and (has_turns(body, "messages") or has_turns(body, "contents"))


def is_realtime(path: str) -> bool:
    """Whether a WebSocket at this path is a session with a model."""
    return _REALTIME.search(path) is not None


class StrayCall(Listener):
    """Calls `report` if the answer is no refusal. The body is not looked at."""

    def __init__(self, report: Callable[[], None]) -> None:
        super().__init__([])
        self._report = report

    def respond(self, status: int) -> None:
        if status < 300:
            self._report()

    def receive(self, chunk: bytes) -> None:
        """Its format is not read, or its meter is elsewhere."""

    def finish(self) -> None:
        """Nothing was kept."""

    def settle(self, error: BaseException | None = None) -> None:
        """Nothing is in flight."""


def unread(watchers: list[Watcher], path: str) -> StrayCall:
    return StrayCall(lambda: _notice(watchers, "unread_call", path))


def unwatched(open_watchers: list[Watcher], path: str) -> StrayCall:
    own = [watcher for watcher in open_watchers if watcher.process == os.getpid()]
    return StrayCall(lambda: _notice(own, "unwatched_call", path) if own else forked_calls.add())


def _notice(watchers: list[Watcher], kind: NoticeKind, path: str) -> None:
    note_missed_call(watchers, kind, _SECRET_LIKE.sub("…", path)[:200])
