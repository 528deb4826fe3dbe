"""What is past a limit is refused within a memory cap, and what real logs hold is not."""

import json

import pytest
from capped import on_linux, refusal
from traffic import answer_row, prompt_row, usage

import ctxwidget

pytestmark = pytest.mark.slow

MEGABYTE = 2**20


@on_linux
def test_a_line_of_a_terabyte_is_refused(write):
    path = write(b'\n{"type": "')
    with path.open("r+b") as file:
        file.truncate(2**40)
    assert refusal(path) == "2 it is longer than the limit of 128 MB"


@on_linux
def test_an_object_that_passes_the_limit_over_many_lines_is_refused(write):
    path = write(b'{\n"parts": [\n' + b'"%b",\n' % (b"x" * MEGABYTE) * 140)
    assert refusal(path) == "1 it is longer than the limit of 128 MB"
    path.unlink()


@on_linux
def test_ten_million_levels_that_never_close_are_refused(write):
    assert refusal(write(b'{"a":' * 10**7)).startswith("1 JSON is nested too deeply")


@on_linux
def test_running_out_of_memory_is_a_format_error(write):
    path = write(b'{"a":[' + b"[]," * 10**7 + b"0]}")
    assert refusal(path) == "1 there is not enough memory to read it"


def test_a_line_with_40_megabytes_of_image_is_read(write):
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 40 * MEGABYTE}}
    path = write([prompt_row([image]), answer_row(usage(1700, 0, 0, 20))])
    assert ctxwidget.load(path).context.tokens == 1720
    path.unlink()


def nested(depth, *, gap=""):
    row = json.dumps(answer_row(usage(10, 0, 0, 1), extra="HERE"))
    return row.replace('"HERE"', f'{{"a":[{gap}' * (depth // 2) + "]}" * (depth // 2)) + "\n"


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("lines_before", [0, 100])
def test_deep_nesting_is_refused(lines_before, gap, write):
    path = write((nested(2) * lines_before + nested(200_000, gap=gap)).encode())
    with pytest.raises(ctxwidget.FormatError, match=f"line {lines_before + 1}: JSON is nested"):
        ctxwidget.load(path)


def test_500_levels_are_read(write):
    assert ctxwidget.load(write(nested(500).encode())).context.tokens == 11


def test_feed_counts_deep_nesting_as_a_fault():
    monitor = ctxwidget.ContextMonitor()
    monitor.feed(nested(200_000))
    assert (monitor.faults, monitor.context.tokens) == (1, None)
