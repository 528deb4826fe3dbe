"""Evals, hand-offs and subagents, which all begin with a tool call that has no result yet."""

import pytest

import ctxwidget

LEAD = {"system": "You fix bugs.", "tools": ["read", "delegate"]}
SCOUT = {"system": "Find things out.", "tools": ["search"]}
CODE = "I will look.\n```py\nprint(look())\n```"


def user(text):
    return {"role": "user", "content": text}


def peak(monitor):
    return ctxwidget.Runs([monitor]).summary().peak_context[0]


@pytest.mark.parametrize("thread", [None, "new"])
@pytest.mark.parametrize("count", [2, 9])
def test_items_of_an_eval_with_a_tool_each_are_no_subagents(kernel, thread, count):
    for n in range(count):
        kernel.ask(f"Item {n}", tools=[f"f{n}"], calls=[f"f{n}"], thread=thread)
    assert list(kernel.tree.values()) == [None] * count


@pytest.mark.parametrize("steps", [0, 2])
def test_nor_are_items_with_their_own_instructions(kernel, steps):
    for n in range(9):
        item = {"system": kernel.prose(), "tools": [f"f{n}"], "calls": [f"f{n}"]}
        kernel.ask(kernel.work([user(f"Item {n}")], steps, **item), **item)
    assert list(kernel.tree.values()) == [None] * 9


def test_nor_are_such_items_in_several_threads(kernel):
    for n in range(6):
        calls = [
            kernel.send([user(f"Item {n}")], system=kernel.prose(), tools=[f"{t}{n}"], thread=t)
            for t in "abc"
        ]
        for call in calls:
            kernel.answer(call, calls=["f"])
    assert list(kernel.tree.values()) == [None] * 18


@pytest.mark.parametrize("has_own_system", [False, True])
def test_nor_are_items_whose_calls_echo_the_one_question(plain, has_own_system):
    question = "What is the weather in Lima today?"
    for n in range(8):
        item = {"system": plain.prose() if has_own_system else None, "tools": [f"f{n}"]}
        plain.ask(question, calls=[f"f{n}"], task=question, tokens=900 if n == 1 else 100, **item)
    assert (list(plain.tree.values()), peak(plain.monitor)) == ([None] * 8, 900)


def test_a_call_that_passes_on_the_users_words_states_its_subagent_once_it_is_answered(plain):
    task = "Find the cause of it."
    reply = plain.ask(task, calls=["delegate"], task=task, **LEAD)
    plain.ask(task, tokens=7000, **SCOUT)
    assert (plain.monitor.conversations["delegate"].is_guessed, peak(plain.monitor)) == (True, 7000)
    plain.ask([user(task), *plain.with_results(reply)], tokens=300, **LEAD)
    assert (plain.monitor.conversations["delegate"].is_guessed, peak(plain.monitor)) == (False, 300)


def test_the_chat_behind_a_router_takes_the_gauge(plain):
    task = "Which train goes to the coast?"
    plain.ask(task, calls=["delegate"], task=task, **LEAD)
    reply = plain.ask(task, system="You sell tickets.", tokens=7000)
    plain.ask([user(task), reply, user("And back?")], system="You sell tickets.", tokens=7100)
    assert list(plain.tree.values()) == [None, None]
    assert (plain.monitor.context.tokens, peak(plain.monitor)) == (7100, 7100)


def test_a_caller_that_has_not_gone_on_when_the_block_ends_hides_nothing(plain):
    task = "List the trains to the coast."
    with plain.monitor.watch():
        reply = plain.ask("Sea, please.", calls=["delegate"], task=task, **LEAD)
        plain.ask(task, tokens=7000, **SCOUT)
        assert peak(plain.monitor) == 100
    assert peak(plain.monitor) == 7000
    plain.ask([user("Sea, please."), *plain.with_results(reply)], tokens=300, **LEAD)
    assert peak(plain.monitor) == 300


def test_nor_does_one_whose_subagent_is_asked_a_second_question(plain):
    task = "List the trains to the coast."
    plain.ask("Sea, please.", calls=["delegate"], task=task, **LEAD)
    reply = plain.ask(task, **SCOUT)
    plain.ask([user(task), reply, user("And back?")], tokens=7000, **SCOUT)
    assert peak(plain.monitor) == 7000


def test_nor_is_the_checker_that_follows_each_item(kernel):
    for n in range(4):
        kernel.ask(f"Item {n}", tools=["f"], calls=["f"])
        kernel.ask(f"Stimmt Nummer {n}?")
    assert list(kernel.tree.values()) == [None] * 8


@pytest.mark.parametrize("thread", [None, "new"])
def test_what_looked_like_the_next_item_is_a_subagent_once_its_caller_goes_on(
    kernel, thread, tmp_path
):
    lead, scout = {"tools": ["delegate"], "thread": thread}, {"tools": ["search"], "thread": thread}
    reply = kernel.ask("Fix it.", calls=["delegate"], **lead)
    history = kernel.work([user("Look.")], 2, system=None, calls=["search"], **scout)
    kernel.ask(history, tokens=9000, **scout)
    kernel.ask([user("Fix it."), *kernel.with_results(reply)], tokens=500, **lead)
    kernel.monitor.save(tmp_path / "run.jsonl")
    for monitor in (kernel.monitor, ctxwidget.load(tmp_path / "run.jsonl")):
        found = monitor.conversations["delegate"]
        assert (found.parent, found.is_guessed, found.outcome) == (
            "conversation",
            True,
            "completed",
        )
        assert (monitor.context.tokens, peak(monitor)) == (500, 9000)


def test_an_agent_that_calls_tools_in_prose_has_results_one_turn_and_subagents(kernel):
    history = [user("Fix it.")]
    history.append(kernel.ask(history, says=CODE, system="Lead."))
    kernel.chat([], 2, system="Assist.", thread="new", tokens=9000)
    kernel.ask([*history, user("Observation: done")], system="Lead.", tokens=500)
    assert kernel.tree == {"conversation": None, "subagent": "conversation"}
    assert (kernel.items()[-1].kind, kernel.monitor.turn.total) == ("tool_result", 600)


def test_agents_in_prose_that_take_turns_end_up_apart(kernel):
    histories = {"Lead.": [user("Fix it.")], "Assist.": [user("Look.")]}
    for _ in range(3):
        for system, history in histories.items():
            history += [kernel.ask(history, says=CODE, system=system), user("Observation: ok")]
    assert (kernel.pattern, set(kernel.tree.values())) == ("ababab", {None})


def test_no_caller_is_guessed_among_agents_in_prose_in_several_threads(kernel):
    replies = {n: kernel.ask(f"Fix {n}.", says=CODE, system="Lead.", thread=n) for n in "ab"}
    kernel.ask("Look.", system="Assist.", thread="new")
    kernel.ask([user("Fix a."), replies["a"], user("Observation: ok")], system="Lead.", thread="a")
    assert set(kernel.tree.values()) == {None}


@pytest.mark.parametrize(
    ("tool", "told"),
    [
        ("route", [user("Refund me."), user("The desk called route."), user("It returned.")]),
        ("transfer_to_refunds", [user("A customer wants money back.")]),
    ],
)
def test_a_handoff_is_no_subagent_and_takes_the_gauge(kernel, tool, told):
    kernel.ask("Refund me.", system="Route.", tools=[tool], calls=[tool], tokens=900)
    kernel.ask(told, tokens=300, **SCOUT)
    assert (set(kernel.tree.values()), kernel.monitor.context.tokens) == ({None}, 300)


def test_the_gauge_comes_back_with_the_work(kernel):
    desk = {"system": "Route.", "tools": ["transfer_to_agent"]}
    history = kernel.work([user("Refund me.")], calls=["transfer_to_agent"], **desk)
    kernel.ask(kernel.work([user("Refund me."), user("Passed on.")], 2), **LEAD)
    kernel.ask([*history, user("It was refunded."), user("Thanks.")], tokens=700, **desk)
    assert (set(kernel.tree.values()), kernel.monitor.context.tokens) == ({None}, 700)


def test_a_subagent_that_is_given_the_whole_history(kernel):
    reply = kernel.ask("Fix it.", calls=["delegate"], **LEAD)
    kernel.ask([user("Fix it."), user("Find the cause.")], tokens=9000, **SCOUT)
    kernel.ask([user("Fix it."), *kernel.with_results(reply)], tokens=500, **LEAD)
    assert (kernel.tree["delegate"], kernel.monitor.context.tokens) == ("conversation", 500)


def test_the_peak_is_of_every_conversation_but_a_stated_subagent(plain):
    plain.chat([], 2, tokens=700)
    plain.cell()
    plain.ask("Fix it.", calls=["delegate"], task="Look for the cause.", tokens=200, **LEAD)
    plain.ask("Look for the cause.", tokens=9000, **SCOUT)
    assert (plain.monitor.context.tokens, peak(plain.monitor)) == (200, 700)
