"""Holding what a run sent against what its baseline's run sent."""

from collections.abc import Iterator, Mapping

from .baselines import SIZE_FIGURES, BaselineFigures, limit_from
from .inspection import Finding
from .sizes import Sizes, change, what_grew

_WHAT = {
    "sent": "What was sent",
    "peak_sent": "The largest prompt",
    "sent_media": "The media that were sent",
}


def size_limits(stored: Sizes | None, tolerances: Mapping[str, float]) -> dict[str, float]:
    """The most bytes for each size that is checked."""
    return {
        figure: limit_from(stored.total(figure), tolerances[figure])
        for figure in SIZE_FIGURES
        if stored and figure in tolerances
    }


def growth(
    now: BaselineFigures, stored: BaselineFigures, tolerances: Mapping[str, float]
) -> Iterator[Finding]:
    old, new = stored.sizes, now.sizes
    limits = size_limits(old, tolerances)
    if old is None or not limits:
        return
    if new is None or new.unseen > limit_from(old.unseen, max(map(tolerances.__getitem__, limits))):
        which = f"the bodies of {new.unseen:,} of its requests were" if new else "no body was"
        yield Finding(
            None,
            [
                f"The baseline holds the size of what was sent, and in this run {which} "
                f"{'not ' if new else ''}seen.",
                "Run the agent inside `with monitor.watch():`, or update the baseline.",
            ],
        )
    if new is None:
        return
    over = [figure for figure, limit in limits.items() if new.total(figure) > limit]
    for figure in over:
        before, after = old.total(figure), new.total(figure)
        parts = what_grew(getattr(old, figure), getattr(new, figure))
        lines = [
            f"{_WHAT[figure]} grew from {before:,} to {after:,} bytes ({change(before, after)}).",
            f"The baseline's {figure} has a tolerance of {tolerances[figure] * 100:g}%.",
            f"What grew: {', '.join(parts)}.",
        ]
        if figure == over[-1] and now.billed == stored.billed:
            lines.append("The counts did not change. If a recording was replayed, record it again.")
        yield Finding(figure, lines)


def unchecked(
    now: BaselineFigures, stored: BaselineFigures, tolerances: Mapping[str, float]
) -> Iterator[str]:
    """What a pass would seem to say of the sizes, and does not."""
    if now.sizes is None or not tolerances.keys() & set(SIZE_FIGURES):
        return
    if stored.sizes is None:
        yield "holds no sizes, so growth of what was sent is not checked. Update it to add them."
    elif now.sizes.unseen:
        count = f"{now.sizes.unseen:,}"
        yield f"checks no size for {count} of the requests, whose bodies were not seen."
