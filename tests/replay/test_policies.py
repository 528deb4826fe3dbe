"""Each policy on a run small enough to work out by hand. A step's call is about 25 tokens."""

import pickle

import pytest
from replay.agents import MODEL, agent, answer, prompts, step, words

import ctxwidget
from ctxwidget import policies


def about(*sizes):
    return pytest.approx(list(sizes), abs=40)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (policies.SlidingWindow(2), (3000, 4000, 6000, 8000, 10_000)),
        (policies.TruncateToolResults(1500), (3000, 4000, 5525, 7050, 8575)),
        (policies.ClearToolResults(1), (3000, 4000, 5030, 6060, 7090)),
        (policies.ClearToolResults(1, at=8000), (3000, 4000, 6000, 6060, 7090)),
        (policies.ClearToolResults(0, tools=["idle"]), (3000, 4000, 6000, 9000, 13_000)),
        (policies.Compact(8000, summary=100), (3000, 4000, 6000, 9000, 3100, 7100)),
        (policies.Compact(8000, summary=100, keep=1), (3000, 4000, 6000, 9000, 6100, 10_100, 7100)),
    ],
    ids=repr,
)
def test_the_size_of_each_prompt(policy, expected):
    assert prompts(agent(1000, 2000, 3000, 4000).replay(policy)) == about(*expected)


def test_a_duplicate_is_a_placeholder_only_while_its_original_is_in_the_window():
    run = agent(1000, 1000, 1000, 1000, texts=["mill", "mill", "pond", "mill"])
    assert prompts(run.replay(policies.DropDuplicates())) == about(3000, 4000, 4030, 5030, 5060)
    both = run.replay(policies.SlidingWindow(2), policies.DropDuplicates())
    assert prompts(both) == about(3000, 4000, 4030, 4030, 5000)


def test_a_policy_of_ones_own():
    def keep_small_results(prompt):
        prompt.remove(item for item in prompt if item.kind == "tool_result" and item.tokens > 1500)

    replayed = agent(1000, 2000).replay(keep_small_results)
    assert prompts(replayed) == about(3000, 4000, 4025)
    assert replayed.simulation.call == "replay(keep_small_results)"


def test_a_marked_cache_is_written_once_and_then_read():
    billed = agent(1000, 2000).replay(cache="5m").billed
    assert (billed.input, billed.cache_read, billed.cache_write) == (0, 3000 + 4000, 6000)
    assert billed.cost == pytest.approx((7000 * 1 + 6000 * 20 + 60 * 100) / 1e6)
    assert agent(1000, 2000).replay(cache="1h").billed.cost == pytest.approx(0.193)
    assert agent(1000, 2000, cached=True).replay(cache="off").billed.cost == pytest.approx(0.136)


def test_an_edit_loses_all_after_the_system_prompt():
    frame = agent(1000, 1000, 1000, cached=True).replay(policies.SlidingWindow(2)).to_frame()
    assert list(frame["cache_read"]) == about(0, 3000, 4000, 2990)


def test_a_miss_that_no_rule_explains_happens_in_the_replay_too():
    run = agent(2000, 2000, 2000, cached=True, missed=[3])
    frame = run.replay(policies.TruncateToolResults(975)).to_frame()
    assert list(frame["cache_read"]) == about(0, 3000, 0, 5000)


def test_it_says_at_which_request_it_outgrows_the_window():
    run = agent(1000, 2000, 3000, 4000)
    assert run.replay(capacity=13_000).notices == ()
    # The fourth is the request that summarises.
    replayed = run.replay(policies.Compact(0.9, summary=100), capacity=8500)
    assert replayed.simulation.outgrown_at == 4
    assert ["request 4" in each.message for each in replayed.notices] == [True]


def test_the_margin_is_the_steps_that_the_saving_pays_for():
    # Each step after the second reads 4,000 tokens and writes 20: $0.042.
    replayed = agent(*[1000] * 10).replay(policies.SlidingWindow(1))
    assert replayed.simulation.saving == pytest.approx(sum(range(10)) * 0.01, abs=0.002)
    assert replayed.simulation.margin == 10


def test_a_replay_leaves_its_run_alone_and_keeps_its_mark(tmp_path):
    run = agent(1000, 2000)
    replayed = run.replay(policies.SlidingWindow(1))
    replayed.save(tmp_path / "what-if.jsonl")
    copies = ctxwidget.load(tmp_path / "what-if.jsonl"), pickle.loads(pickle.dumps(replayed))
    assert [each.is_simulated for each in (run, replayed, *copies)] == [False, True, True, True]
    assert run.billed.total == 13_060


def test_with_sizes_alone_only_the_model_and_the_cache_can_change():
    run = ctxwidget.ContextMonitor(prices=agent().prices)
    for prompt in (3000, 4000, 6000):
        run.feed(answer(prompt))
    assert run.replay(cache="5m").billed.cache_read == 7000
    assert list(run.replay(model="claude-haiku-4-5").billed.by_model) == ["claude-haiku-4-5"]
    assert list(run.billed.by_model) == [MODEL]
    with pytest.raises(ValueError, match="watch"):
        run.replay(policies.SlidingWindow(1))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda run: run.replay(policies.DropTools(["read"])), "called 'read'"),
        (lambda run: run.replay(policies.DropTools("serch")), "no tool named 'serch'"),
        (lambda run: run.replay(policies.ClearToolResults(tools=["raed"])), "no tool named"),
        (lambda run: run.replay(policies.KeepAll), r"KeepAll\(\.\.\.\)"),
        (lambda run: run.replay("5m"), "a policy is"),
        (lambda run: run.replay(cache="2h"), "cache must be"),
        (lambda run: run.replay(policies.SlidingWindow(0)), "steps must be"),
        (lambda run: run.replay(policies.Compact(-1)), "at must be"),
        (lambda run: run.replay(policies.Compact(0.5), model="my-own"), "window, which is not"),
        (lambda run: run.replay(lambda prompt: list(prompt)[:2]), "is not used"),
    ],
)
def test_what_cannot_be_replayed_is_refused(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call(agent(1000))


def screenshots(*pictures):
    """Each result is the same word and a picture, and adds 1,500 tokens."""
    monitor, messages = ctxwidget.ContextMonitor(), [{"role": "user", "content": words(1000)}]
    for number, picture in enumerate((*pictures, "")):
        request = {"model": MODEL, "messages": messages}
        monitor.feed(answer(1000 + 1500 * number), request=request)
        call, result = step(number, 1, "done")
        source = {"type": "base64", "media_type": "image/png", "data": picture * 400}
        parts = [{"type": "text", "text": "done"}, {"type": "image", "source": source}]
        result["content"][0]["content"] = parts
        messages = [*messages, call, result]
    return monitor


@pytest.mark.parametrize(
    ("policy", "last_prompt"),
    [
        (policies.ClearToolResults(1), 2560),
        (policies.TruncateToolResults(100), 1070),
        (policies.TruncateToolResults(2000), 5500),
        (policies.DropDuplicates(), 4030),
    ],
    ids=repr,
)
def test_a_result_is_its_text_and_its_images(policy, last_prompt):
    replayed = screenshots("A", "B", "A").replay(policy)
    assert prompts(replayed)[-1] == pytest.approx(last_prompt, abs=30)


def test_a_policy_that_would_never_run_is_refused():
    def generator(prompt):
        yield prompt.clear(prompt.new)

    async def coroutine(prompt):
        prompt.clear(prompt.new)

    for policy in (generator, coroutine):
        with pytest.raises(TypeError, match="a plain function"):
            agent(1000).replay(policy)


def test_a_chain_of_replays_is_compared_with_the_real_run():
    monitor = agent(1000, 1000, cached=True)
    chain = monitor.replay(cache="off").replay(policies.TruncateToolResults(500))
    # Really $0.113. Then 10,500 fresh tokens and 60 of output, or $0.111.
    assert chain.simulation.saving == pytest.approx(0.002, abs=0.001)


def test_a_model_with_no_cache_reads_none():
    billed = agent(1000, 1000, cached=True).replay(model="gpt-4").billed
    assert (billed.input, billed.cache_read, billed.cache_write) == (12_000, 0, 0)
