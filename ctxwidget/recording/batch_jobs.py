"""Which batch jobs have had their results read. Hold the meter's lock.

A download names its job. A row that is fed does not, so such rows are counted, and the open jobs
are settled together once there are enough for them all.
"""

from ..core.meter import Meter


class BatchJobs:
    """The jobs that one meter saw being made or was fed, and whose results it awaits."""

    def __init__(self, meter: Meter) -> None:
        self._sizes: dict[str, int | None] = {}
        self._answered = 0
        self._failed: set[str] = set()
        # Rows that were fed while no job was open.
        self._unclaimed = 0

    def claim(self, size: int | None) -> bool:
        """Whether just the rows of a job of this size were fed before the job was."""
        if size != self._unclaimed or not size:
            return False
        self._unclaimed = 0
        return True

    def expect(self, job: str, size: int | None) -> None:
        self._sizes[job] = size or self._sizes.get(job)

    def forget(self, job: str) -> None:
        """Its results were downloaded, and the rows that were fed may have been among them."""
        self._sizes.pop(job, None)
        self._answered, self._failed = 0, set()

    def count(self, answered: int, failed: str | None) -> list[str]:
        """The jobs that are settled by some newly billed rows, or by the row that `failed`."""
        if not self._sizes:
            self._unclaimed += answered
            return []
        self._answered += answered
        self._failed.update([failed] if failed else [])
        sizes = list(self._sizes.values())
        if None in sizes or self._answered + len(self._failed) < sum(filter(None, sizes)):
            return []
        settled = list(self._sizes)
        for job in settled:
            self.forget(job)
        return settled
