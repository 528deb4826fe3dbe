"""Calls that fetch what a model did earlier: a background response, or the results of a batch."""

import msgspec

from ...providers import batches, registry
from ...recording.batch_jobs import BatchJobs
from ...recording.labels import current_label
from ...recording.recorder import recorder_of
from .exchange import Exchange
from .watchers import Watcher, meters_of

# A file that has no row in so many bytes is some other download, and must not be kept.
_LONGEST_ROW = 16 * 2**20


def fetch_at(watchers: list[Watcher], method: str, path: str) -> Exchange | None:
    """A listener for the answer, if it may hold usage that a watching meter lacks."""
    if found := registry.sequel_at(path):
        calls = [recorder_of(meter).resume(*found) for meter in meters_of(watchers)]
        if not any(calls):
            return None
        poll = _Fetch(watchers)
        poll._calls += filter(None, calls)
        poll.skips = poll._calls[0].skips_bytes
        return poll
    if method == "POST" and batches.CREATION.search(path):
        return _BatchCall(watchers, None)
    if named := batches.RETRIEVAL.search(path):
        return _BatchCall(watchers, named[named.lastindex or 0], is_job="/batches/" in path)
    return None


class _Fetch(Exchange):
    """It is no request of its own, so its failure is not the model's."""

    def respond(self, status: int) -> None:
        if status >= 300:
            self._ignore()

    def fail_to_send(self, error: BaseException) -> None:
        self._ignore()

    def _ignore(self) -> None:
        self._is_over, self._splitter = True, None
        self._let_go()


class _BatchCall(_Fetch):
    """A job is a gap in the bill from when it is made until its results are read to their end.

    Args:
        name: The job or file that is fetched, or `None` if a job is being made.
        is_job: The answer is about a job, which can hold all of its results in one object.
    """

    def __init__(self, watchers: list[Watcher], name: str | None, *, is_job: bool = False) -> None:
        super().__init__(watchers)
        self._name, self._is_job = name, is_job
        self._head: bytes | None = b""
        self._has_rows = False
        for meter in self._meters:
            label = current_label(meter)
            self._calls.append(call := recorder_of(meter).open("watched", label))
            call.expect(batches.BatchDecoder, label.conversation)

    def receive(self, chunk: bytes) -> None:
        if self._head is not None:
            self._head += chunk[: batches.HEAD_SIZE]
            if batches.HEAD.match(self._head):
                self._head = None
            elif len(self._head) >= batches.HEAD_SIZE:
                self._head = None
                self._ignore()
        super().receive(chunk)
        unsplit = len(self._splitter.pending) if self._splitter else 0
        if unsplit > _LONGEST_ROW and not (self._has_rows or self._is_job):
            self._stop_reading()

    def deliver(self, event: bytes) -> None:
        if not self._calls:
            return
        self._has_events = True
        try:
            answer = msgspec.json.decode(event, type=dict)
        except msgspec.DecodeError:
            if self._has_rows:
                # A row that was cut short, as by a download in ranges. Feeding it gives a notice.
                self._name = None
                super().deliver(event)
            else:
                self._stop_reading()
            return
        job = batches.job_in(answer)
        if batches.BatchDecoder.recognises(answer) or self._has_rows:
            self._has_rows = True
            for call in self._calls:
                call.feed(answer)
        elif job is None:
            self._stop_reading()
        if job is not None:
            self._follow(job)

    def finish(self) -> None:
        was_over = self._is_over
        super().finish()
        if self._has_rows and self._name is not None and not was_over:
            self._settle(self._name)

    def give_up(self, fault: Exception) -> None:
        self._name = None
        super().give_up(fault)

    def _stop_reading(self) -> None:
        self._calls.clear()
        self._ignore()

    def _follow(self, job: batches.Job) -> None:
        for meter, call in zip(self._meters, self._calls, strict=False):
            if self._name is None or recorder_of(meter).awaits(job.id):
                call.state(job.stand_in())
                with meter.lock:
                    meter.attachment(BatchJobs).expect(job.id, job.size)
        if job.is_settled:
            self._settle(job.id)

    def _settle(self, name: str) -> None:
        for meter in self._meters:
            with recorder_of(meter).guard:
                recorder_of(meter).settle_job(name)
