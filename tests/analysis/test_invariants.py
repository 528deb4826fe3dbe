"""What holds for any traffic, however it was followed."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prompts import Talk, item

from ctxwidget.analysis.answers import answers_for
from ctxwidget.core import events
from ctxwidget.core.usage import Usage

KINDS = ["system", "tools", "user", "assistant", "reasoning", "tool_result", "media", "summary"]
items = st.builds(
    item, st.sampled_from(KINDS), st.sampled_from([4, 9, 40, 700, 701, 9000]), st.sampled_from("ab")
)
counts = st.sampled_from([None, 0, 3, 500, 20_000, 10**12])
steps = st.fixed_dictionaries(
    {
        "action": st.sampled_from(["send"] * 5 + ["bare", "sum", "compact", "state", "revise"]),
        "new": st.lists(items, max_size=4),
        "drop": st.slices(8) | st.just(slice(0)),
        "scale": st.sampled_from([0, 0.3, 0.9, 1, 1.2, 9]),
        "read": counts,
        "output": counts,
        "number": st.integers(0, 12),
        "outcome": st.sampled_from(["completed", "completed", None]),
    }
)


def play(talk, script):
    """Yields after each step."""
    prompt = []
    for index, step in enumerate(script):
        action, is_harness = step["action"], talk.channel.venue == "harness"
        if not is_harness:
            del prompt[step["drop"]]
        prompt += step["new"]
        size = round(sum(each.size + 4 for each in prompt) * step["scale"])
        usage = Usage(size, step["read"], output=step["output"])
        more = {"id": f"r{index}", "outcome": step["outcome"], "is_sum": action == "sum"}
        if action == "compact":
            talk.compact(is_inline=step["outcome"] is None)
        elif action == "state":
            talk.tell(events.PartsStated(parts=[(e.kind, e.tool, e.size) for e in step["new"]]))
        elif action == "revise":
            late = {"id": f"r{step['number']}", "is_summary": step["outcome"] is None}
            if late["id"] in talk.monitor._meter.ledger.request_ids:
                talk.tell(events.RequestUpdated(usage=usage, **late))
        elif is_harness:
            talk.log(step["new"], usage, **more)
        else:
            talk.send(None if action == "bare" else prompt, usage, **more)
        yield


def everything(monitor):
    answers, ledger = answers_for(monitor._meter), monitor._meter.ledger
    questions = (answers.split, answers.changes, answers.largest, answers.cache_miss)
    found = [[ask(seq) for ask in questions] for seq in ledger.request_seqs]
    return found, [answers.miss_totals(each) for each in ledger.histories.values()]


@settings(max_examples=200)
@given(st.sampled_from(["api", "harness"]), st.lists(steps, max_size=14))
@pytest.mark.slow
def test_parts_add_up_and_a_live_monitor_agrees_with_its_saved_copy(venue, script):
    talk = Talk(venue=venue)
    for _ in play(talk, script):
        everything(talk.monitor)
    assert everything(talk.monitor) == everything(pickle.loads(pickle.dumps(talk.monitor)))

    answers, before = answers_for(talk.monitor._meter), 0
    for request in talk.monitor._meter.ledger.requests():
        if request.reading is None:
            continue
        seq, prompt = request.seq, request.reading.prompt
        parts = answers.split(seq).parts
        assert sum(part.tokens for part in parts) == sum(answers.stacks([seq])[0]) == prompt
        assert all(part.tokens > 0 for part in parts)
        signs = {"added": 1, "dropped": -1}
        assert (
            sum(signs[each.change] * each.tokens for each in answers.changes(seq))
            == prompt - before
        )
        before = prompt


@given(st.lists(st.tuples(st.integers(5, 5000), st.slices(30)), min_size=1, max_size=40))
def test_the_running_ranking_is_that_of_a_full_sort(script):
    talk, prompt = Talk(), []
    for index, (tokens, drop) in enumerate(script):
        if index % 7 == 6:
            del prompt[drop]
        prompt.append(item("user", tokens * 2, text=f"#{index}"))
        sizes = [each.size + 4 for each in prompt]
        meter = talk.send(prompt, sum(sizes))._meter
        largest = answers_for(meter).largest(meter.ledger.request_seqs[-1], 2)
        assert [each.tokens for each in largest] == sorted(sizes, reverse=True)[:2]
