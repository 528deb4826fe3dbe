import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwidget.prompts.sizing import estimate_text, estimate_tokens, is_other_script

# Each text with its count by Llama 3's tokenizer.
TEXTS = {
    "prose": (
        "The agent read the file twice, because nobody had told it that the first copy "
        "was still in its window. ",
        22,
    ),
    "code": (
        "def total(rows):\n    return sum(row.price * row.count for row in rows if row.paid)\n",
        21,
    ),
    "JSON": (
        '{"id": 48213, "status": "shipped", "at": "2025-03-04T10:15:00Z", "price": 19.99}, ',
        40,
    ),
    "Chinese": ("上下文窗口快要满了。所以代理先把较早的对话总结一下。再继续阅读下一个文件。", 28),
}


@pytest.mark.parametrize("repeats", [1, 20, 20_000])
@pytest.mark.parametrize("genre", TEXTS)
def test_an_estimate_is_near_a_real_count_however_the_text_is_written(genre, repeats):
    text, tokens = TEXTS[genre]
    text *= repeats
    escaped, plain = json.dumps(text).encode(), msgspec.Raw(msgspec.json.encode(text))
    for estimate in (estimate_text(text), estimate_tokens(escaped), estimate_tokens(plain)):
        assert estimate == pytest.approx(tokens * repeats, rel=0.25)
        assert is_other_script(estimate) == (genre == "Chinese")


def test_a_long_text_is_sampled_from_end_to_end():
    words, numbers = "word " * 20_000, "1234567," * 12_500
    apart = estimate_text(words) + estimate_text(numbers)
    assert estimate_text(words + numbers) == pytest.approx(apart, rel=0.05)


def test_nothing_has_no_tokens():
    assert (estimate_text(""), estimate_tokens(b""), estimate_tokens(b'""')) == (0, 0, 0)


@given(st.lists(st.sampled_from([b"\\", b"\\u", b"d83d", b"\\U", b'"', b"\xff", b"\n", b"a"])))
def test_broken_json_has_a_size_too(pieces):
    data = b"a" + b"".join(pieces) * 40
    assert 0 < estimate_tokens(memoryview(data)) <= 2 * len(data)


def test_half_a_surrogate_pair_is_text():
    assert estimate_text("\ud83d") == 2
