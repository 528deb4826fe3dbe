"""Embeddings, in each provider's shape. They are billed, and are no step of any conversation."""

import re
from collections.abc import Iterator

import msgspec

from ..core.events import Event
from ..core.usage import Usage
from ..prompts.parser import ParsedRequest, RequestParser
from .bodies import ABSENT, model_in
from .charges import amount, itemised
from .decoder import ApiDecoder
from .fields import Count, convert, field, listed, own_fields, text
from .gemini.charges import modalities

# Bedrock and Vertex AI serve every kind of model at these paths, so only its name tells.
_SHARED_PATHS = ("/invoke", ":predict")
_EMBEDDER = re.compile("embed", re.IGNORECASE)
_OLLAMA = "/api/embed"
_MARKS = frozenset(
    ("prompt_eval_count", "total_duration", "usageMetadata", "sdk_http_response", "response_type",
     "meta", "inputTextTokenCount", "tokenCount", "token_count")
)  # fmt: skip


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    input: msgspec.Raw = ABSENT
    inputs: msgspec.Raw = ABSENT
    prompt: msgspec.Raw = ABSENT
    texts: msgspec.Raw = ABSENT
    images: msgspec.Raw = ABSENT


class EmbeddingsParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        named = model_in(path)
        if path.endswith(_SHARED_PATHS):
            return ParsedRequest([], named) if _EMBEDDER.search(named or "") else None
        if path.endswith(("Content", "Contents")):
            return ParsedRequest([], named)
        try:
            request = msgspec.json.decode(body, type=_Body)
        except msgspec.DecodeError:
            return None
        given = (request.input, request.inputs, request.prompt, request.texts, request.images)
        # With no text, a request to Ollama only loads the model.
        has_text = [each for each in given if each != ABSENT and len(each) > len(b'""')]
        if not ((request.model or named) and (has_text or not path)):
            return None
        seller = "ollama" if _OLLAMA in path else None
        return ParsedRequest([], request.model or named, seller=seller)


class EmbeddingsDecoder(ApiDecoder):
    format = "embeddings"
    paths = (
        "/embeddings", _OLLAMA, "/v1/embed", "/v2/embed", ":embedContent", ":batchEmbedContents",
        *_SHARED_PATHS,
    )  # fmt: skip
    parser = EmbeddingsParser()
    side = "embeddings"
    is_aside = True

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        if fields.get("object") == "list":
            first = listed(fields.get("data"))[:1]
            return bool(first) and field(first[0], "embedding") is not None
        first = listed(fields.get("predictions"))[:1]
        if first and field(first[0], "embeddings") is not None:
            return True
        vectors = fields.get("embeddings") or fields.get("embedding")
        # A row of a data set can have a vector too, but seldom that alone.
        return vectors is not None and (len(fields) == 1 or not _MARKS.isdisjoint(fields))

    def _read(self, event: object) -> Iterator[Event]:
        if field(event, "error"):
            yield self._failure()
        if not self.recognises(event):
            return
        tokens, billed = _tokens_in(event), field(field(event, "meta"), "billed_units")
        # Cohere counts images apart, and for older models not in tokens.
        in_images = amount(field(billed, "image_tokens"))
        tokens = (tokens or 0) + in_images if in_images else tokens
        images = None if in_images else field(billed, "images")
        is_ollamas = field(event, "prompt_eval_count") is not None
        yield self._news(
            id=text(field(event, "id")),
            model=text(field(event, "model")),
            usage=None if tokens is None else Usage(input=tokens),
            itemised=modalities(_details_in(event), None, None, None)
            | itemised(input_image_tokens=in_images, side_charges=images),
            seller="ollama" if is_ollamas else None,
            is_aside=True,
            outcome="completed",
            has_final_usage=tokens is not None,
        )


def _tokens_in(response: object) -> int | None:
    usage = field(response, "usage")
    for stated in (
        field(usage, "prompt_tokens"),
        field(usage, "total_tokens"),  # Voyage
        field(response, "prompt_eval_count"),  # Ollama
        field(field(response, "usageMetadata"), "promptTokenCount"),
        field(field(response, "usage_metadata"), "prompt_token_count"),
        field(field(field(response, "meta"), "billed_units"), "input_tokens"),  # Cohere
        field(response, "inputTextTokenCount"),  # Titan
        field(response, "tokenCount"),  # A row of Gemini's batches
        field(response, "token_count"),
    ):
        if stated is not None:
            return int(convert(stated, Count))
    # Vertex AI counts each text apart.
    vectors = [field(each, "embeddings") for each in listed(field(response, "predictions"))]
    vectors = vectors or list(listed(field(response, "embeddings")))
    counts = [field(field(each, "statistics"), "token_count") for each in vectors]
    return sum(convert(counts, list[Count])) if counts and None not in counts else None


def _details_in(response: object) -> list[object]:
    """Google's counts by modality, for the whole or else for each input."""
    usage = field(response, "usageMetadata") or field(response, "usage_metadata")
    for name in ("promptTokensDetails", "prompt_tokens_details"):
        if details := field(usage, name):
            return list(listed(details))
    each = (field(vector, "statistics") for vector in listed(field(response, "embeddings")))
    return [detail for stated in each for detail in listed(field(stated, "tokens_details"))]
