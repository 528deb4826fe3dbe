import numpy as np
import pytest

from ctxwidget.teaching.course import check
from ctxwidget.teaching.course.checking import exercises


@pytest.mark.parametrize(
    ("exercise", "prediction"),
    [
        *(
            ("1.1", each)
            for each in (5_100, 5100.0, np.int64(5_100), "5,100", " 5.1k ", "5 100 tokens")
        ),
        (1.1, 5_100),
        ("1.4", 254_000),
        ("3.3", "$0.0065"),
        ("2.3", "C"),
        ("2.3", "(c)"),
        ("4.1", None),
        ("4.1", "Unknown"),
        ("5.3", "1.4%"),
    ],
)
def test_a_right_answer_is_right_however_it_is_written(exercise, prediction):
    assert repr(check(exercise, prediction)).startswith("Right. ")
    assert check(exercise, prediction)


@pytest.mark.parametrize(
    ("exercise", "prediction", "explanation"),
    [
        ("1.1", 14_400, "You added the requests up, which gives the bill."),
        ("2.1", 100, "You took the last usage whole."),
        ("2.3", "a", "A failure does not empty the window."),
        ("4.1", 0, "The window is not empty"),
        ("1.1", 6_000, "That is too high. Write down each request's prompt."),
        ("1.1", -3, "That is too low."),
        ("1.1", None, "Write down each request's prompt."),
        ("4.1", 77, "Context is measured by a request"),
    ],
)
def test_a_wrong_answer_is_explained(exercise, prediction, explanation):
    assert repr(check(exercise, prediction)).startswith(f"Not yet. {explanation}")
    assert not check(exercise, prediction)


@pytest.mark.parametrize(
    ("exercise", "prediction", "advice"),
    [
        ("1.1", ..., "Put your prediction in place of the `...`"),
        ("1.1", (5, 100), "Write it without commas."),
        ("1.1", "lots", "Answer with one number"),
        ("1.1", True, "Answer with one number"),
        ("1.1", float("nan"), "Answer with one number"),
        ("2.3", 2_001, 'Answer with one of `"a"`, `"b"`, `"c"`, `"d"`.'),
        ("3.4", "d", 'Answer with one of `"a"`, `"b"`, `"c"`.'),
    ],
)
def test_what_is_no_answer_is_not_marked(exercise, prediction, advice):
    said = repr(check(exercise, prediction))
    assert said.startswith("Your turn. ")
    assert advice in said


@pytest.mark.parametrize("name", exercises())
def test_each_misconception_can_be_reached_and_none_is_taken_for_right(name):
    exercise = exercises()[name]
    for mistake in exercise.mistakes:
        for answer in mistake.answers:
            assert repr(check(name, answer)) == f"Not yet. {mistake.why}"
    assert all(check(name, letter).text for letter in exercise.choices)
    assert exercise.hint or exercise.choices


def test_an_unknown_exercise_is_refused():
    with pytest.raises(ValueError, match=r"no exercise '9\.9'; there are 1\.1, 1\.2"):
        check("9.9", 1)


def test_code_is_set_as_code_in_a_notebook():
    assert "<code>message_start</code>" in check("2.1", 2_100)._repr_html_()
