import pytest
from prompts import Talk, item, rows

from ctxwidget.analysis.answers import answers_for
from ctxwidget.core import events
from ctxwidget.core.usage import Usage

SEARCH, FETCH = item("tools", 500, "search", text="s"), item("tools", 500, "fetch", text="f")
SYSTEM, TASK, NEXT = item("system", 2000), item("user", 7000), item("assistant", 100)
PROMPT = [SEARCH, FETCH, SYSTEM, TASK]
STAMPED = [SEARCH, FETCH, item("system", 2000, text="10:01"), TASK]


def cached(read, write, **more):
    return Usage(0, read, write, **more)


def automatic(prompt, read):
    return Usage(prompt - read, read)


def misses(monitor):
    return rows(monitor.cache_misses(), "request", "cause", "tokens")


@pytest.fixture
def talk():
    talk = Talk()
    talk.send(PROMPT, cached(0, 10_000), at=0)
    return talk


def test_a_cold_start_and_a_hit_are_no_misses(talk):
    assert misses(talk.send([*PROMPT, NEXT], cached(10_000, 100), at=9999)) == []


@pytest.mark.parametrize(
    ("prompt", "read", "more", "cause"),
    [
        (STAMPED, 1000, {}, "system_changed"),
        (STAMPED, 0, {"at": 9999}, "system_changed"),
        ([FETCH, SEARCH, SYSTEM, TASK], 0, {}, "tools_changed"),
        ([SEARCH, item("tools", 500, "new"), SYSTEM, TASK], 0, {}, "tools_changed"),
        (PROMPT, 0, {"model": "other"}, "model_changed"),
        (PROMPT, 0, {"at": 301}, "expired"),
        (PROMPT, 0, {"at": 299}, "unknown"),
        (PROMPT, 0, {"model": None}, "unknown"),
    ],
)
def test_the_cause_is_what_the_evidence_shows(talk, prompt, read, more, cause):
    monitor = talk.send([*prompt, NEXT], cached(read, 10_100 - read), **more)
    assert misses(monitor) == [(2, cause, 10_000 - read)]


def test_an_edit_pays_again_for_what_follows_it(talk):
    result = item("tool_result", 5000, "fetch")
    talk.send([*PROMPT, result], cached(10_000, 5000))
    monitor = talk.send([SEARCH, FETCH, SYSTEM, item("user", 20), result], cached(3000, 5020))
    assert misses(monitor) == [(3, "history_edited", 5000)]


def test_a_new_question_after_the_same_preamble_is_no_miss(talk):
    assert misses(talk.send([*PROMPT[:3], item("user", 6000)], cached(3000, 6000))) == []


def test_a_compaction_is_a_cause_and_a_clearing_is_a_new_start(talk):
    talk.compact(trigger="auto")
    talk.send([*PROMPT[:3], item("summary", 900)], cached(3000, 900))
    talk.tell(events.ConversationCleared())
    assert misses(talk.send(PROMPT, cached(0, 10_000))) == [(2, "compaction", 900)]


def test_an_hours_cache_has_not_expired_after_ten_minutes():
    talk = Talk()
    for at in (0, 600, 4300):
        talk.send(None, cached(0, 10_000, cache_write_1h=10_000), at=at)
    assert misses(talk.monitor) == [(2, "unknown", 10_000), (3, "expired", 10_000)]
    # 10,000 tokens at $4 a million, where reading them costs $0.20.
    assert list(talk.monitor.cache_misses().cost) == pytest.approx([0.038, 0.038])


def test_an_entry_lasts_as_long_as_its_models_rules_say():
    talk = Talk("openai-responses")
    for at in (0, 1700, 3600):
        talk.send(None, cached(0, 10_000), at=at, model="gpt-5.6")
    assert misses(talk.monitor) == [(2, "unknown", 10_000), (3, "expired", 10_000)]


def test_what_lies_past_the_last_breakpoint_was_never_cached():
    talk = Talk()
    talk.send(None, Usage(7000, 0, 3000))
    assert misses(talk.send(None, Usage(9000, 3000, 0))) == []


@pytest.mark.parametrize("usage", [Usage(10_000, 0, 0), Usage(10_000)])
def test_with_no_cache_there_is_no_miss(usage):
    talk = Talk()
    talk.send(PROMPT, usage)
    assert misses(talk.send(STAMPED, usage)) == []


class TestAutomaticCache:
    def test_whole_blocks_are_a_hit_and_a_later_gap_is_a_miss(self):
        talk = Talk("openai-chat")
        for prompt, read in [(10_000, 0), (11_000, 9984), (12_000, 1024)]:
            talk.send(None, automatic(prompt, read))
        assert misses(talk.monitor) == [(3, "unknown", 9976)]
        # At $2 a million, not $0.20.
        assert talk.monitor.cache_misses().cost[0] == pytest.approx(0.0179568)

    def test_a_timestamp_that_never_lets_it_hit_is_found(self):
        talk = Talk("openai-chat")
        talk.send(PROMPT, Usage(10_000, 0, 0))
        assert misses(talk.send(STAMPED, Usage(10_000, 0, 0))) == [(2, "system_changed", 10_000)]

    def test_a_server_that_never_caches_is_not_blamed(self):
        talk = Talk("openai-chat")
        talk.send(PROMPT, automatic(10_000, 0))
        assert misses(talk.send([*PROMPT, NEXT], automatic(10_100, 0))) == []

    @pytest.mark.parametrize(
        ("model", "found"),
        [("gemini-2.5-pro", [(2, "system_changed", 3000)]), ("gemini-3.5-flash", [])],
    )
    def test_a_prompt_below_the_models_minimum_was_never_cached(self, model, found):
        talk = Talk("gemini")
        for clock in ("10:01", "10:02"):
            talk.send([item("system", 3000, text=clock)], automatic(3000, 0), model=model)
        assert misses(talk.monitor) == found

    def test_a_count_that_is_left_out_after_a_hit_is_zero(self):
        talk = Talk("gemini")
        for usage in (Usage(10_000), automatic(11_000, 10_000), Usage(12_000)):
            talk.send(None, usage)
        assert misses(talk.monitor) == [(3, "unknown", 11_000)]


def test_totals_go_by_cause_and_follow_the_prices(talk):
    talk.send(STAMPED, cached(1000, 9000))
    talk.send(PROMPT, cached(1000, 9000))
    monitor = talk.send(PROMPT, cached(0, 10_000), model="unpriced")
    answers, main = answers_for(monitor._meter), monitor._meter.ledger.main
    assert answers.miss_totals(main) == (
        ("system_changed", 2, 18_000, pytest.approx(0.0414)),
        ("model_changed", 1, 10_000, None),
    )
    monitor.prices = {"m": {"input": 1, "cache_read": 0, "output": 1}}
    earlier = answers.miss_totals(main, main.requests[1])
    assert earlier == (("system_changed", 1, 9000, pytest.approx(0.009)),)
