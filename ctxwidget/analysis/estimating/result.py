"""What `monitor.estimate` gives."""

import msgspec


class Estimate(msgspec.Struct, frozen=True, kw_only=True):
    """The size of a prompt that has not been sent. It is no measurement.

    Attributes:
        tokens: The likeliest size. It counts only the text of what is `unsized`.
        high: A size that the prompt seldom passes, or `None` if part of it is `unsized`.
        fits: Whether `high` and the `output` fit in the window. `None` is not known.
        output: The most that the request lets the model write, if it says.
        capacity: The window.
        capacity_is_guess: The real window may differ, as in `Context`.
        measured: How much of `tokens` the provider has already counted.
        unsized: What the prompt holds that cannot be sized, such as "file".
    """

    tokens: int
    high: int | None
    fits: bool | None
    output: int | None
    capacity: int | None
    capacity_is_guess: bool = False
    measured: int = 0
    unsized: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        raise TypeError("an estimate is neither true nor false; test `estimate.fits is False`")

    def __repr__(self) -> str:
        guess = ", capacity_is_guess=True" if self.capacity_is_guess else ""
        unsized = f", unsized={self.unsized}" if self.unsized else ""
        return (
            f"Estimate(tokens={self.tokens}, high={self.high}, output={self.output}, "
            f"capacity={self.capacity}{guess}, fits={self.fits}{unsized})"
        )
