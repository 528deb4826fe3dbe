"""Ids that a rollout and the app server give alike, so that what both show is recorded once."""

from ...core.records import place_name


def turn_mark(turn: str | None, point: str | int) -> str | None:
    # Old versions number the turns of each process, so only a UUID tells one from all others.
    return f"{turn}/{point}" if turn and turn.count("-") == 4 else None


def inheritance_mark(thread: str) -> str:
    return place_name(thread, "fork")
