"""Token estimates, quick enough to make for every block of every prompt.

A tokenizer cuts text where one class of character gives way to another, and again inside long or
unusual runs. So an estimate counts the edges between classes and adds a weight for each byte.
Both sums run in C, and long text is sampled. `benchmarks/fit_sizing.py` fits the weights.

Tokenizers agree fairly well on Latin script and differ threefold on others, so an estimate says
which it is: its last bit, which would otherwise be noise, is set for text in another script.
"""

from collections.abc import Sized
from string import ascii_lowercase, ascii_uppercase, digits, punctuation
from zlib import adler32

# A backslash counts for nothing, since in JSON it is mostly an escape.
_PUNCTUATION = punctuation.replace("\\", "").encode()

# Weights are in 32nds of a token. A character of UTF-8 is weighed by its first byte.
UNITS = 32
FITTED_WEIGHTS = {
    ascii_lowercase.encode(): 1,
    ascii_uppercase.encode(): 6,
    digits.encode(): 15,
    b" \t": 1,
    b"\n": 31,
    b".,": 2,
    b"_-=*#": 3,
    _PUNCTUATION.translate(None, b".,_-=*#"): 12,
    # Chinese characters, in six blocks.
    b"\xe4": 3,
    b"\xe5": 20,
    b"\xe6": 42,
    b"\xe7": 1,
    b"\xe8": 34,
    b"\xe9": 75,
}
_OTHER_SCRIPTS = {
    bytes(range(0xC2, 0xCE)): 20,  # accented Latin
    bytes(range(0xCE, 0xE0)): 8,  # Greek, Cyrillic, Hebrew, Arabic
    b"\xe0\xe1": 15,  # Indic, Thai
    b"\xe2\xef": 32,  # symbols, full-width punctuation
    b"\xe3\xea\xeb\xec\xed": 18,  # kana, Hangul
    bytes(range(0xF0, 0xF5)): 64,  # emoji
}
# Each bit that differs between neighbouring bytes' codes counts as an eighth of a token.
_CLASS_CODES = {
    ascii_lowercase.encode(): 0b0000_0111,
    digits.encode(): 0b0011_1000,
    _PUNCTUATION: 0b0100_0000,
    b" \t": 0b1000_0000,
}
_EDGE_UNITS = UNITS // 8
# Even one character, repeated, is cut into tokens.
_LEAST_BYTE_UNITS = 3

# This many bytes are read for each `_BYTES_PER_SAMPLE`. Their weights' sum fits Adler-32's 16 bits.
_SAMPLE_BYTES, _SLICES = 1024, 8
_BYTES_PER_SAMPLE, _MOST_SAMPLES = 8192, 8
_ASCII = bytes(range(0x80))
_BACKSLASH, _QUOTE = b'\\"'


def _table(values: dict[bytes, int]) -> bytes:
    by_byte = {byte: value for members, value in values.items() for byte in members}
    return bytes(by_byte.get(byte, 0) for byte in range(256))


# Base64 is one long word, since a server may take it for a picture.
_IN_WORDS = (ascii_lowercase + ascii_uppercase + digits + "+/_-").encode() + bytes(range(128, 256))
_WORD_SHAPES = bytes(b" w"[byte in _IN_WORDS] for byte in range(256))
_NOT_IDEOGRAPHS = bytes(byte for byte in range(256) if not 0xE4 <= byte <= 0xE9)
_WEIGHTS, _CODES = _table(FITTED_WEIGHTS | _OTHER_SCRIPTS), _table(_CLASS_CODES)


def estimate_tokens(data: bytes | memoryview) -> int:
    """About how many tokens a model reads for raw JSON: a string, or any other value."""
    raw = bytes(data)
    return _estimate(raw[1:-1] if raw and raw[0] == _QUOTE else raw, True)


def estimate_text(text: str) -> int:
    """About how many tokens a model reads for `text`."""
    return _estimate(text.encode("utf-8", "replace"), False)


def estimate_by_length(data: Sized) -> int:
    """A rougher estimate that reads no text, for the rows of a log that may be gigabytes long."""
    return (len(data) + 2) // 4


def least_tokens(data: bytes) -> int:
    """The fewest tokens that a model is likely to read for UTF-8 text, whatever its tokenizer.

    An estimate can be ten times too high for white space or a repeated character. But a token
    seldom holds more than one word, or more than four Chinese characters.
    """
    text = sample_of(data)
    words = text.translate(_WORD_SHAPES).count(b"w ")
    if not text.isascii():
        words = max(words, len(text.translate(None, _NOT_IDEOGRAPHS)) // 4)
    # A simulated server, ours included, counts four bytes to a token however short the words.
    return min(words, len(text) // 4) * len(data) // (len(text) or 1)


def is_other_script(estimate: int) -> bool:
    """Whether `estimate_tokens` or `estimate_text` found much that is not in Latin script."""
    return bool(estimate & 1)


def sample_of(data: bytes) -> bytes:
    """All of a short text, or slices from all along a long one."""
    return data if len(data) <= _SAMPLE_BYTES else b"".join(_samples(data))


def weigh(text: bytes) -> int:
    """The estimate for a short UTF-8 text, in `UNITS`."""
    codes = int.from_bytes(text.translate(_CODES))
    edges = (codes ^ (codes << 8)).bit_count()
    units = edges * _EDGE_UNITS + (adler32(text.translate(_WEIGHTS), 0) & 0xFFFF)
    least = len(text) * _LEAST_BYTE_UNITS
    return units if units > least else least


def _estimate(data: bytes, is_json: bool) -> int:
    size = len(data)
    if not size:
        return 0
    units = read = other_script = 0
    for sample in (data,) if size <= _SAMPLE_BYTES else _samples(data):
        read += len(sample)
        text = _unescaped(sample) if is_json else sample
        units += weigh(text)
        if not text.isascii():
            other_script += len(text.translate(None, _ASCII))
    tokens = (units * size // read + UNITS) // UNITS
    return tokens | 1 if other_script * 4 > read else (tokens & ~1 or 2)


def _samples(data: bytes) -> list[bytes]:
    """Slices from all along `data`, joined in groups."""
    count = min(len(data) // _BYTES_PER_SAMPLE + 1, _MOST_SAMPLES)
    stride, width = len(data) // (count * _SLICES), _SAMPLE_BYTES // _SLICES
    starts = range((stride - width) // 2, count * _SLICES * stride, stride)
    return [b"".join([data[at : at + width] for at in starts[n::count]]) for n in range(count)]


def _unescaped(raw: bytes) -> bytes:
    """JSON's escapes undone, roughly: a sample's slices may cut one in two."""
    if _BACKSLASH not in raw:
        return raw
    if b"\\u" in raw and raw.isascii():
        raw = raw.decode("raw_unicode_escape", "ignore").encode("utf-8", "surrogatepass")
    return raw.replace(b"\\n", b"\n")
