import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwidget import ContextMonitor, policies
from ctxwidget.teaching.course import check, practice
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
        ("5.3", 1),
        ("5.3", "1,35 %"),
        ("1.2", (14, 400)),
        ("5.5", (122, 0)),
        ("1.2", "about 14.4K."),
        ("1.2", "\uff11\uff14\uff0c\uff14\uff10\uff10"),
        ("1.4", "21 x 12,100"),
        ("3.3", "(4,000 * 0.30 + 1,000 * 3.75 + 100 * 15) / 1M"),
        ("3.3", 4_000 * 0.30e-6 + 1_000 * 3.75e-6 + 100 * 15e-6),
        ("6.1", "30 times"),
        ("5.5", "122.000"),
        ("1.4", "21 x 12.100 tokens"),
        ("1.2", "14.400k"),
        ("5.3", "1.350"),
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
        ("5.3", 0.054, "You divided by the subagent's window."),
        ("5.3", 0, "The window is not empty"),
        ("5.3", 0.0135, "That is the right fraction."),
        ("5.3", 0.03, "That is too low."),
        ("1.3", 11_400, "Nearly: the question's 4 tokens"),
        ("1.4", 255_000, "That is too high."),
        ("3.3", 0.00641, "That is too low."),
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
        ("1.1", (5, 1), "Answer with one number"),
        ("1.1", "1/0", "Answer with one number"),
        ("1.1", "5100%", "Answer in tokens, such as `12,500`, and not in percent."),
        ("5.3", "$1.35", "Answer in percent"),
        ("6.2", "7k tokens or so", "Answer with one number"),
        ("5.2", 33_000, "That is close. Work it out to more digits."),
        ("5.5", 122.000, "That reads as 122. If you mean 122,000, write `122000`."),
        ("1.1", 6.200, "If you mean 6,200"),
        ("2.3", "yes", "Answer with one of"),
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


ROUNDED = {"1.4": {254_000}, "3.3": {0.0064, 0.0065}, "5.3": {1, 1.3, 1.4}}


@pytest.mark.parametrize(
    "name", [name for name, each in exercises().items() if not isinstance(each.answer, str)]
)
def test_no_number_near_the_answer_is_right_but_its_roundings(name):
    answer = exercises()[name].answer
    step = 1 if answer > 10 else 0.01 if answer > 1 else 0.00001
    near = {round(answer + step * away, 5) for away in (*range(-150, 150), -1_000, 900)}
    assert {each for each in near if check(name, each)} == {answer} | ROUNDED.get(name, set())


@given(
    st.sampled_from([*exercises(), "6.6"]),
    st.text("0123456789 ,.kmxe$%+-*/()_c\0") | st.text() | st.floats() | st.integers(),
)
def test_anything_typed_gets_feedback(name, typed):
    assert check(name, typed).text


def forget_all_at_step_15(prompt):
    if prompt.step == 15:
        prompt.remove(item for item in prompt if 0 < item.step < 15)


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        # Requests 16 to 31 have prompts of 3,000 to 18,000. In all, 119,000 + 2,000 + 150,000
        # tokens are read, 16,000 + 1,000 + 15,000 written and 3,100 output.
        (forget_all_at_step_15, "Right. Context peaks at 18,100, and the run costs $0.2478"),
        ([policies.DropDuplicates(), policies.Compact(15_000, summary=500)], "Right."),
        (policies.SlidingWindow(5), "7,100, and the run costs $0.5625 against $0.3150. That is no"),
        # Request 8 is the first with more than 20 blocks after the first prompt.
        (policies.ClearToolResults(keep=1), "In 24 of them not even the first prompt is read"),
        # Each of the last 25 requests writes 5,000, and the first six write 7,000.
        (policies.SlidingWindow(5), "written again. The run writes 132,000 tokens to the cache"),
        (policies.SlidingWindow(5), "Edit less often, or keep less"),
        (policies.Compact(19_999, summary=5_000), "Try shorter summaries"),
        (policies.SlidingWindow(1), "at 29 of the 31 requests, and pays only because each edit"),
        (policies.SlidingWindow(2), "with 2 of the 30 pages in view, and never has more than 2 "),
        (forget_all_at_step_15, "It pays: it breaks the cache at 1 of the 31 requests"),
        (policies.Compact(19_999, summary=500), "with 12 of the 30 pages and a summary in view"),
        (policies.KeepAll(), "32,100, and the run costs $0.3150 against $0.3150. That is above"),
        (policies.TruncateToolResults(300), "never sees 30 of the pages whole"),
        (policies.ClearToolResults(keep=0), "never sees 30 of the pages whole"),
        (
            lambda prompt: prompt.remove(each for each in prompt.new if each.step),
            "never sees 30 of the pages whole",
        ),
        (policies.SlidingWindow, "Your turn. That cannot be replayed: give a policy its settings"),
        (policies.DropTools(["read_page"]), "cannot be replayed: the run called 'read_page'"),
        (lambda prompt: 1 / 0, "cannot be replayed: division by zero"),
        (lambda prompt: prompt.remove(prompt.preamble), "lost some of its instructions"),
        ([], "Your turn. Give a policy"),
    ],
)
def test_a_policy_is_judged_by_its_replay(policy, said):
    assert said in repr(check("6.6", policy))


@pytest.mark.slow
def test_what_is_said_of_the_cache_is_what_the_students_own_replay_shows():
    run, pick = ContextMonitor(capacity=50_000, prices=practice.PRICES), random.Random(16).randint
    practice.run_agent(run, "Read 30 pages.", caching=True)
    tried = [policies.SlidingWindow(steps) for steps in range(1, 10)]
    for _ in range(10):
        tried.append(policies.ClearToolResults(keep=pick(1, 8), at=pick(3_000, 19_000)))
        tried.append(policies.Compact(pick(9_000, 19_000), summary=pick(100, 4_000)))
    for policy in tried:
        said, replayed = check("6.6", policy), run.replay(policy)
        assert bool(said) == (replayed.billed.cost < 0.315)
        assert f"writes {replayed.billed.cache_write:,} tokens" in said.text
        misses = list(replayed.to_frame().cache_read)[1:].count(0)
        assert ("not even the first prompt" in said.text) == (misses > 0 and not said)
        assert said or not misses or f"In {misses} of them" in said.text
