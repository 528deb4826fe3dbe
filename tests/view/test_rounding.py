"""Python rounds as the page does, whose tests read the same cases."""

import json
from pathlib import Path

import pytest
from page import saved_html
from traffic import body, fed, usage

from ctxwidget.view import words
from ctxwidget.view.figures import trimmed

CASES = json.loads((Path(__file__).parents[2] / "js/test/rounding.json").read_bytes())


@pytest.mark.parametrize(("name", "value", "is_complete", "text"), CASES)
def test_a_figure_reads_the_same_before_and_after_it_is_trimmed(name, value, is_complete, text):
    write = getattr(words, name)
    assert [write(value, is_complete), write(trimmed(value), is_complete)] == [text, text]


def test_a_cost_that_lacks_a_price_is_rounded_down():
    calls = body(usage(1_999_000, out=0), model="house"), body(usage(5, out=0), model="other")
    monitor = fed(*calls, prices={"house": {"input": 1, "output": 1}})
    assert "at least $1.99," in repr(monitor)
    assert "≥ <span>$</span>1.99" in saved_html(monitor)
