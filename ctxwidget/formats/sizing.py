"""Token estimates, quick enough to make for every block of every prompt."""


def estimate_tokens(data: bytes | memoryview) -> int:
    """About how many tokens a model reads for raw JSON: a string, or any other value."""
    return (len(data) + 1) // 4


def estimate_text(text: str) -> int:
    """About how many tokens a model reads for `text`."""
    return (len(text.encode(errors="replace")) + 3) // 4
