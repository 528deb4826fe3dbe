"""A name from a file must not steer the terminal."""

import unicodedata


def printable(text: str) -> str:
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") else each for each in text
    )
