"""Batch jobs. Each row of their results wraps an ordinary response, which is billed as a batch's.

A row that has none errored, expired or was cancelled, and costs nothing.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..core.events import Event, InputEnded, Noticed, RequestStarted, RequestUpdated
from ..prompts import digests
from .anthropic.decoder import AnthropicDecoder
from .bedrock.converse import BedrockDecoder
from .bedrock.invoke import BedrockInvokeDecoder
from .bodies import dig
from .charges import amount
from .decoder import Decoder
from .embeddings import EmbeddingsDecoder
from .fields import as_dict, as_json, field, listed, own_fields, text
from .gemini.decoder import GeminiDecoder
from .openai.chat import OpenAIChatDecoder
from .openai.completions import OpenAICompletionsDecoder
from .openai.responses import OpenAIResponsesDecoder

# Where a POST makes a job.
CREATION = re.compile(
    r"/(?:v\d\w*|openai)/(?:messages/)?batches$|:(?:batchGenerateContent|asyncBatchEmbedContent)$"
    r"|/batchPredictionJobs$|^/model-invocation-job$"
)
# Where a GET may give a job or its results. The group that matches names the job, or its file.
RETRIEVAL = re.compile(
    r"/(?:v\d\w*|openai)/(?:messages/)?batches/([^/]+)(?:/results|[/:]cancel)?$"
    r"|/(?:v\d\w*|openai)/files/([^/]+)(?:/content|:download)$"
    r"|/([^/]+)/[^/]+\.jsonl\.out$|/(?:batchPredictionJobs|model-invocation-job)/(?:.+/)?([^/]+)$"
)
# Other files are served at those paths too, and are told by their first bytes.
HEAD_SIZE = 256
HEAD = re.compile(
    rb'\s*\{.*?(?:"(?:custom_id|recordId|modelInput|key|response|jobArn)"|batch|arn:aws)', re.DOTALL
)

_WRAPPED = (
    EmbeddingsDecoder, OpenAIResponsesDecoder, AnthropicDecoder, OpenAICompletionsDecoder,
    OpenAIChatDecoder, GeminiDecoder, BedrockDecoder, BedrockInvokeDecoder,
)  # fmt: skip
_JOB_INPUT = re.compile(rb'"(?:custom_id|input_file_id|inputConfig|inputDataConfig)"')
_OVER = ("completed", "failed", "expired", "cancelled")
_GOOGLES_JOB = re.compile(r"^batches/|/batchPredictionJobs/")
_GEMINI_FAILURES = ("_FAILED", "_EXPIRED", "_CANCELLED")


class Job(NamedTuple):
    """What a provider says of a job.

    Attributes:
        file: The name of the file that has its results, once there is one.
        size: How many rows its results will have, if that is known.
        is_settled: It is over, and there is nothing more to fetch.
    """

    id: str
    file: str | None = None
    size: int | None = None
    is_settled: bool = False

    def stand_in(self) -> RequestStarted:
        """A request without usage, which is a gap in the bill until the results are read."""
        return RequestStarted(
            id=self.id, link=self.file, is_aside=True, outcome="incomplete", hint="batch"
        )


def counted_job(event: object) -> Job | None:
    """The job, if `event` is one that states the usage of its rows, as OpenAI's do."""
    fields = own_fields(event)
    is_counted = fields.get("object") == "batch" and fields.get("usage") is not None
    return job_in(as_dict(event)) if is_counted else None


def is_creation(path: str, body: bytes) -> bool:
    """Whether a POST makes a job, for when its answer cannot be read. Others have batches too."""
    return bool(CREATION.search(path) and _JOB_INPUT.search(body))


def job_in(answer: dict[str, Any]) -> Job | None:
    name = _last_part(answer.get("id") or answer.get("name") or answer.get("jobArn"))
    if name is None:
        return None
    size: int | None
    if answer.get("type") == "message_batch":
        has_ended = answer.get("processing_status") == "ended"
        counts = own_fields(answer.get("request_counts"))
        size = sum(map(amount, counts.values()))
        return Job(name, None, size, has_ended and counts.get("succeeded") == 0)
    if answer.get("object") == "batch":
        file = text(answer.get("output_file_id"))
        # The rows that failed are in another file.
        size = amount(dig(answer, "request_counts", "completed" if file else "total"))
        return Job(name, file, size, file is None and answer.get("status") in _OVER)
    if "jobArn" in answer:
        size = amount(answer.get("successRecordCount")) if answer.get("endTime") else None
        return Job(name, None, size, answer.get("status") == "Failed")
    if _GOOGLES_JOB.search(str(answer.get("name"))):
        file = _last_part(_output_of(answer).get("responsesFile"))
        state = str(dig(answer, "metadata", "state") or answer.get("state"))
        size = amount(dig(answer, "metadata", "batchStats", "requestCount"))
        if answer.get("endTime"):  # Vertex AI
            size = amount(dig(answer, "completionStats", "successfulCount"))
        has_failed = state.endswith(_GEMINI_FAILURES) and not (file or answer.get("outputInfo"))
        return Job(name, file, size, has_failed or bool(_inlined(answer)))
    return None


def failed_row(event: object) -> str | None:
    """The name of a row that has no response, where a job's `size` includes such rows."""
    fields = own_fields(event)
    if _responses_in(event) != [None] or "request" in fields:
        return None
    return text(fields.get("custom_id") if "result" in fields else fields.get("key"))


class BatchDecoder(Decoder):
    format = "batch"
    side = "batch"

    @classmethod
    def recognises(cls, event: object) -> bool:
        return _responses_in(event) is not None

    def decode(self, event: object) -> Iterator[Event]:
        seller = "aws" if field(event, "modelInput") is not None else None
        for place, response in enumerate(_responses_in(event) or ()):
            if response is None:
                continue
            kinds = [kind for kind in _WRAPPED if kind.recognises(response)]
            if not kinds:
                yield Noticed(kind="unread_event", about=self.format)
                continue
            decoder, known_as = kinds[0](), None
            for news in [*decoder.decode(response), *decoder.finish()]:
                if isinstance(news, RequestUpdated):
                    known_as = known_as or news.id or _made_up_id(event, place, response)
                    news.id, news.tier, news.seller = known_as, "batch", seller or news.seller
                yield news
            yield InputEnded()


def _responses_in(event: object) -> Sequence[object] | None:
    """The response of each row that `event` is or holds, or `None` if it is no batch's."""
    fields = own_fields(event)
    response = fields.get("response")
    if "custom_id" in fields and "result" in fields:  # Anthropic
        kind = field(fields["result"], "type")
        return None if kind is None else [field(fields["result"], "message")]
    if "custom_id" in fields and (status := field(response, "status_code")):  # OpenAI
        return [field(response, "body") if status == 200 else None]
    if "modelInput" in fields and ("modelOutput" in fields or "error" in fields):  # Bedrock
        return [fields.get("modelOutput")]
    is_keyed = "custom_id" in fields or "key" in fields
    if "status" in fields and "request" in fields and (is_keyed or "processed_time" in fields):
        # Vertex AI's status is the text of an error.
        return [response or None] if fields["status"] == "" or not response else None
    if fields.keys() == {"key", "response"}:
        is_geminis = GeminiDecoder.recognises(response) or field(response, "embedding") is not None
        return [response] if is_geminis else None
    if fields.keys() == {"response", "metadata", "error"}:  # One of the Gemini SDK's own rows
        return [response]
    if is_keyed and not response and field(fields.get("error"), "message") is not None:
        return [None]
    rows = _inlined(fields)
    return [field(row, "response") for row in rows] if rows else None


def _inlined(job: dict[str, Any]) -> Sequence[object]:
    """Gemini puts the results of a small job in the job itself."""
    if (dest := job.get("dest")) is not None:
        rows = field(dest, "inlined_responses") or field(dest, "inlined_embed_content_responses")
        return listed(rows)
    output = _output_of(job)
    rows = output.get("inlinedResponses") or output.get("inlinedEmbedContentResponses")
    return listed(dig(rows, "inlinedResponses"))


def _output_of(job: dict[str, Any]) -> dict[str, Any]:
    return own_fields(dig(job, "metadata", "output") or ("done" in job and job.get("response")))


def _last_part(name: object) -> str | None:
    return text(name.rpartition("/")[2]) if isinstance(name, str) else None


def _made_up_id(event: object, place: int, response: object) -> str:
    """Results are often read twice, so a response with no id is known by its row."""
    job = field(event, "name")
    content = as_json([job, place, response] if job else event)
    return f"row-{digests.keyed_hash(digests.hash_of(content)):x}"
