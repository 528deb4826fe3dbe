"""Records of an earlier saved format, as today's. Today's types can read their lines."""

import re

from msgspec.structs import replace

from ..core.channel import DEFAULT_CONVERSATION
from ..core.contents import with_digests
from ..core.records import Declaration, Placement, Record, Request
from ..prompts.digests import keyed
from ..providers.ollama import context_link

# The keys that lineage made up. A merged run has a number in front.
_INFERRED_KEY = re.compile(r"(?:^|/)(call|server)/")
_OLLAMA_LINK = re.compile(r"context-([0-9a-f]{1,16})")


def from_version_1(record: Record) -> Record:
    if type(record) is Request:
        return _request_from_version_1(record)
    if type(record) is Declaration and record.parent and _INFERRED_KEY.search(record.key):
        # The file does not say whether a tool call held its prompt.
        return replace(record, is_guess=True)
    return record


def _request_from_version_1(request: Request) -> Request:
    if request.format == "ollama" and (link := _OLLAMA_LINK.fullmatch(request.id or "")):
        request = replace(request, id=None, link=context_link(int(link[1], 16)))
    # Version 1 did not tell a refusal from a broken connection, and took both for refusals.
    is_refusal = request.status == "failed" and request.usage.prompt is None
    omits_zeros = request.status == "completed" and request.format in ("gemini", "ollama")
    return replace(
        request,
        contents=request.contents and with_digests(request.contents, keyed),
        has_final_usage=is_refusal or (omits_zeros and request.usage.prompt is not None),
        placed_by=_placement(request),
    )


def _placement(request: Request) -> Placement:
    if request.venue == "harness":
        return "harness"
    if inferred := _INFERRED_KEY.search(request.conversation):
        return "content" if inferred[1] == "call" else "link"
    if request.conversation.rpartition("/")[2] == DEFAULT_CONVERSATION:
        return "default"
    return "span" if request.format == "otel" else "label"
