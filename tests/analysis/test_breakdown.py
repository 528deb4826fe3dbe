import pytest
from prompts import Talk, item, parts, rows

import ctxwidget
from ctxwidget.core import events
from ctxwidget.core.contents import Item
from ctxwidget.core.usage import Usage

SYSTEM, TASK = item("system", 1000), item("user", 200)
START = [SYSTEM, TASK]
ANSWER, FILE = item("assistant", 100), item("tool_result", 4000, "read_file")


def begun(**options):
    talk = Talk(**options)
    talk.send(START, 1200)
    return talk


def test_a_lone_new_item_takes_the_measured_growth():
    monitor = begun().send([*START, FILE], 7200)
    assert rows(monitor.breakdown(), "kind", "tool", "tokens", "basis") == [
        ("tool_result", "read_file", 6000, "estimate"),
        ("system", None, 1000, "estimate"),
        ("user", None, 200, "estimate"),
    ]
    assert monitor.breakdown().share[0] == pytest.approx(6000 / 7200)
    assert parts(monitor, 1) == {"system": 1000, "user": 200}


def test_a_strange_tokenizer_scales_the_first_prompt_evenly():
    found = parts(Talk().send(START, 1800))
    assert found == pytest.approx({"system": 1500, "user": 300}, abs=25)


def test_text_in_another_script_takes_most_of_the_surprise():
    found = parts(Talk().send([SYSTEM, item("user", 1001)], 3000))
    assert 1700 < found["user"] <= 2000


def test_an_answer_is_as_large_as_it_was_billed():
    talk = Talk()
    talk.send(START, Usage(1200, output=296))
    found = parts(talk.send([*START, ANSWER, FILE], 5500))
    assert (found["assistant"], found["read_file"]) == (300, 4000)


def test_growth_that_no_item_can_explain_is_not_attributed():
    monitor = begun().send([*START, ANSWER], 51_300)
    assert parts(monitor) == {"unattributed": 50_000, "system": 1000, "user": 200, "assistant": 100}


@pytest.mark.parametrize("opaque", [item("media", 1500), Item("summary", 0, None, 7)])
def test_content_that_cannot_be_read_takes_whatever_it_added(opaque):
    assert parts(begun().send([*START, opaque], 61_200))[opaque.kind] == 60_000


def test_the_instructions_that_anthropic_adds_for_tools_are_not_the_users():
    prompt = [item("tools", 50, "search"), item("user", 20)]
    found = parts(Talk().send(prompt, 420, model="claude-sonnet-4-5"))
    assert found == pytest.approx({"unattributed": 344, "tools": 56, "user": 20}, abs=2)


def test_a_rewritten_system_prompt_keeps_its_measured_size():
    talk = Talk()
    talk.send([SYSTEM], 1500)
    found = parts(talk.send([item("system", 1000, text="10:01"), FILE], 4500))
    assert found == pytest.approx({"system": 1500, "read_file": 3000}, abs=2)


def test_a_dropped_item_takes_its_measured_size_with_it():
    talk = begun()
    talk.send([*START, FILE], Usage(7200, output=96))
    monitor = talk.send([*START, ANSWER], 1300)
    assert parts(monitor) == {"system": 1000, "user": 200, "assistant": 100}
    assert rows(monitor.changes(), "change", "kind", "tool", "items", "tokens") == [
        ("dropped", "tool_result", "read_file", 1, 6000),
        ("added", "assistant", None, 1, 100),
    ]


def test_an_item_that_only_moved_is_no_change():
    talk = begun()
    talk.send([*START, FILE], 7200)
    talk.forget(FILE)
    monitor = talk.send([*START, FILE, ANSWER], 7300)
    assert rows(monitor.changes(), "change", "kind", "tokens") == [("added", "assistant", 100)]
    assert rows(monitor.largest(count=1), "tool", "tokens", "added_by") == [("read_file", 6000, 2)]


def test_a_failed_requests_items_are_measured_by_the_retry():
    talk = begun()
    talk.send([*START, FILE], None, outcome="failed")
    monitor = talk.send([*START, FILE], 7200)
    assert parts(monitor)["read_file"] == 6000
    assert monitor.breakdown(2).empty
    assert monitor.changes(2).empty
    assert monitor.largest(2).empty


def test_reasoning_that_the_provider_ignores_leaves_the_window():
    talk, thought = Talk(), item("reasoning", 50)
    talk.send(START, Usage(1200, output=3096, reasoning=3000))
    assert parts(talk.send([*START, thought, ANSWER], 4300))["reasoning"] == 3000
    monitor = talk.send([*START, thought, ANSWER, item("user", 60)], 1360)
    assert parts(monitor) == {"system": 1000, "user": 260, "assistant": 100}
    assert rows(monitor.changes(), "change", "kind", "tokens") == [
        ("dropped", "reasoning", 3000),
        ("added", "user", 60),
    ]
    assert "reasoning" not in set(monitor.largest().kind)
    assert monitor.largest(2).kind[0] == "reasoning"


def test_a_prompt_that_the_server_cut_lost_history_and_not_its_system_prompt():
    talk = begun()
    talk.send([*START, FILE], 5200)
    monitor = talk.send([*START, FILE], 3100)
    assert parts(monitor) == {"read_file": 2000, "system": 1000, "user": 100}
    assert monitor.largest().tokens[0] == 2000


def test_another_models_tokenizer_rescales_what_stayed():
    assert parts(begun().send(START, 1500, model="other")) == {"system": 1250, "user": 250}


def test_a_sum_of_passes_is_not_taken_for_growth():
    talk = begun()
    monitor = talk.send([*START, ANSWER], 3900, is_sum=True)
    assert parts(monitor)["unattributed"] == 2600
    assert "unattributed" not in parts(talk.send([*START, ANSWER, FILE], 5300))


def test_responses_alone_are_not_attributed():
    talk = Talk()
    talk.send(None, 900)
    monitor = talk.send(None, 1400)
    assert parts(monitor) == {"unattributed": 1400}
    assert rows(monitor.changes(), "change", "kind", "tokens") == [("added", "unattributed", 500)]
    assert monitor.largest().empty


def test_the_largest_items_name_the_request_that_added_them():
    talk, page = begun(), item("tool_result", 2000, "fetch")
    talk.send([*START, FILE], 5200)
    monitor = talk.send([*START, FILE, page], 7200)
    assert rows(monitor.largest(count=3), "kind", "tool", "tokens", "added_by") == [
        ("tool_result", "read_file", 4000, 2),
        ("tool_result", "fetch", 2000, 3),
        ("system", None, 1000, 1),
    ]
    assert list(monitor.largest(1).kind) == ["system", "user"]


class TestHarness:
    @pytest.fixture
    def talk(self):
        talk = Talk("claude-stream", "harness")
        talk.log([], 15_000)
        talk.log([FILE], 20_000)
        return talk

    def test_its_system_prompt_and_tools_are_not_attributed(self, talk):
        found = parts(talk.monitor)
        assert found == pytest.approx({"unattributed": 15_000, "read_file": 5000}, abs=10)
        assert talk.monitor.changes().tool[0] == "read_file"

    def test_a_compaction_leaves_the_summary(self, talk):
        talk.compact()
        assert talk.monitor.breakdown().empty
        monitor = talk.log([item("summary", 800)], 15_800)
        assert parts(monitor) == pytest.approx({"unattributed": 15_000, "summary": 800}, abs=100)

    def test_its_own_breakdown_is_used_and_carried_on(self, talk):
        monitor = talk.monitor
        assert set(monitor.breakdown().basis) == {"estimate"}
        stated = [
            ("system", None, 3000),
            ("tools", None, 11_000),
            ("tool_result", "read_file", 5500),
        ]
        talk.tell(events.PartsStated(parts=[*stated, ("unheard of", None, 9)]))
        preamble = {"tools": 11_000, "system": 3000}
        assert parts(monitor) == preamble | {"read_file": 5500, "unattributed": 500}
        assert set(monitor.breakdown().basis) == {"harness"}
        assert parts(monitor, 1) == preamble | {"unattributed": 1000}

        talk.log([item("user", 700)], 20_700)
        assert parts(monitor) == pytest.approx(parts(monitor, 2) | {"user": 700}, abs=20)
        talk.compact()
        talk.log([item("summary", 800)], 15_800)
        rest = {
            "summary": pytest.approx(800, abs=100),
            "unattributed": pytest.approx(1000, abs=100),
        }
        assert parts(monitor) == preamble | rest


@pytest.mark.parametrize("table", ["breakdown", "changes", "largest"])
def test_a_request_that_does_not_exist_is_refused(table):
    with pytest.raises(ValueError, match="no request 1: none has been seen yet"):
        getattr(ctxwidget.ContextMonitor(), table)(1)
    ask = getattr(begun().monitor, table)
    for number in (0, -1, 2):
        with pytest.raises(ValueError, match=f"no request {number}: they are numbered from 1 to 1"):
            ask(number)
    for value in ("1", 1.0, True):
        with pytest.raises(TypeError, match="request must be a whole number"):
            ask(value)


def test_a_number_from_the_table_of_requests_is_accepted():
    monitor = begun().monitor
    assert parts(monitor, monitor.to_frame().request.max()) == {"system": 1000, "user": 200}
    with pytest.raises(ValueError, match="count must be 1 or more"):
        monitor.largest(count=0)


@pytest.mark.parametrize("table", ["breakdown", "changes", "largest", "cache_misses", "subagents"])
def test_an_empty_table_has_the_same_columns(table):
    empty = getattr(ctxwidget.ContextMonitor(), table)()
    assert empty.empty
    assert empty.dtypes.to_dict() == getattr(begun().monitor, table)().dtypes.to_dict()
