"""Which conversation has the main gauge, and whose subagent is whose."""

import pytest

AGENT = {"system": "You fix bugs.", "tools": ["read", "delegate"]}
SCOUT = {"system": "Find things out.", "tools": ["search"]}
TUTOR = {"system": "You are a patient tutor of chemistry."}
SIDE_CALLS = [
    {"messages": "Write a short title for this chat: acids and bases " + "and salts " * 200},
    {"messages": "acids " * 500, "system": "You are a strict judge of answers."},
    {"messages": "Dale un título: ácidos", "max_tokens": 20},
]


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize("side", SIDE_CALLS)
@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(("setup", "turns"), [({}, 1), (TUTOR, 1), (TUTOR, 2), (AGENT, 1)])
def test_a_side_call_leaves_the_gauge_to_the_agent(kernel, side, is_first, setup, turns):
    if is_first:
        kernel.ask(**side, tokens=7)
    kernel.chat([], turns, tokens=500, **setup)
    if not is_first:
        kernel.ask(**side, tokens=7)
    assert kernel.monitor.context.tokens == 500
    assert kernel.monitor.billed.total == 500 * turns + 7


def test_a_title_at_the_start_of_a_later_cell_never_has_the_gauge(kernel):
    kernel.chat([], tokens=500)
    kernel.cell()
    kernel.ask("Give this chat a title.", tokens=7)
    assert kernel.monitor.context.tokens == 500
    assert list(kernel.tree) == ["conversation", "title"]


def test_a_judge_that_quotes_the_transcript_is_a_side_call(kernel):
    history = kernel.chat([], 2, tokens=500)
    kernel.ask("¿Es correcto?\n" + "\n".join(each["content"] for each in history), tokens=900)
    assert (kernel.pattern, kernel.monitor.context.tokens) == ("aab", 500)


@pytest.mark.parametrize("turns", [1, 3])
@pytest.mark.parametrize(
    "setup",
    [
        {"system": "Write a title."},
        {"system": "Pon un nombre.", "model": "gpt-4o-mini"},
        {**TUTOR, "model": "gpt-4o-mini", "max_tokens": 10},
    ],
)
def test_a_side_call_that_is_sent_the_whole_history(kernel, setup, turns):
    history = kernel.chat([], turns, tokens=500, max_tokens=1000, **TUTOR)
    kernel.ask([*history, user("Now.")], tokens=510, **setup)
    assert kernel.monitor.context.tokens == 500
    kernel.chat(history, max_tokens=1000, **TUTOR)
    assert (kernel.pattern, kernel.drops) == ("a" * turns + "ba", [])


def test_structured_output_by_a_forced_tool_is_no_agent(kernel):
    choice = {"type": "function", "function": {"name": "verdict"}}
    kernel.ask("Spam?", tools=["verdict"], calls=["verdict"], tool_choice=choice, tokens=7)
    kernel.chat([], 2, tokens=500)
    assert kernel.monitor.context.tokens == 500
    assert set(kernel.tree.values()) == {None}


@pytest.mark.parametrize("steps", [1, 3])
def test_a_rerun_with_the_same_messages_is_new_and_main(kernel, steps):
    for tokens in (900, 200):
        kernel.cell()
        history = [user("Hi.")]
        for _ in range(steps):
            history += [kernel.ask(history, says="Hello.", tokens=tokens), user("More.")]
    assert (kernel.pattern, kernel.drops) == ("a" * steps + "b" * steps, [])
    assert kernel.monitor.context.tokens == 200


def test_a_rerun_of_a_cell_that_failed_is_new(kernel):
    kernel.send([user("Hi.")]).refuse(b"")
    kernel.cell()
    kernel.ask("Hi.")
    assert kernel.pattern == "ab"


@pytest.mark.parametrize("task", ["Fix it.", "Fix something else."])
def test_the_agent_started_again_in_one_cell_is_main(kernel, task):
    kernel.ask(kernel.work([user("Fix it.")], 2, **AGENT), tokens=900, **AGENT)
    kernel.ask(task, tokens=200, **AGENT)
    assert (kernel.pattern, kernel.drops, kernel.monitor.context.tokens) == ("aaab", [], 200)


def test_cells_run_out_of_order(kernel):
    first = kernel.chat([], 2)
    kernel.cell()
    later = kernel.chat(list(first), 2, tokens=900)
    kernel.cell()
    kernel.chat(list(first), tokens=300)
    assert kernel.monitor.context.tokens == 300
    kernel.cell()
    kernel.chat(later, tokens=1000)
    assert (kernel.pattern, kernel.drops, kernel.monitor.context.tokens) == ("aaaaba", [], 1000)


def test_the_gauge_stays_on_one_of_several_rollouts(kernel):
    rollouts = {name: [user(f"Task {name}")] for name in "abc"}
    for step in range(3):
        for at, (name, history) in enumerate(rollouts.items()):
            kernel.work(history, thread=name, tokens=100 * (step + 1) + at)
            assert kernel.monitor.context.tokens == 100 * (step + 1)


def test_the_users_choice_stays(kernel):
    kernel.ask("Write a title.", tokens=7)
    kernel.monitor.main = "title"
    kernel.cell()
    kernel.work([user("Fix it.")], 2)
    assert kernel.monitor.context.tokens == 7


def test_a_labelled_judge_in_its_own_cell_is_a_side_call(kernel):
    kernel.chat([], tokens=500)
    kernel.cell()
    with kernel.monitor.conversation("judge"):
        kernel.ask("Well?", tokens=7)
    assert kernel.monitor.context.tokens == 500


def test_marks_before_the_first_request_are_the_agents(kernel):
    kernel.monitor.mark_turn()
    kernel.chat([], 2)
    assert list(kernel.tree) == ["main"]


def delegate(kernel, history, **options):
    return kernel.ask(history, calls=["delegate"], tokens=500, **AGENT | options)


def scout(kernel, task="Look for the cause.", **options):
    history = kernel.work([user(task)], 2, calls=["search"], tokens=9000, **SCOUT | options)
    kernel.ask(history, tokens=9000, **SCOUT | options)


@pytest.mark.parametrize("thread", [None, "new"])
def test_calls_begun_during_a_tool_call_are_subagents(kernel, thread):
    history = [user("Fix it.")]
    reply = delegate(kernel, history, thread=thread)
    scout(kernel, thread=thread)
    scout(kernel, thread=thread)
    assert kernel.monitor.context.tokens == 500
    assert [each.outcome for each in kernel.monitor.conversations.values()] == [None, None, None]
    kernel.ask([*history, *kernel.with_results(reply)], thread=thread, **AGENT)
    assert kernel.pattern == "abbbccca"
    assert kernel.tree == {
        "conversation": None,
        "delegate": "conversation",
        "delegate 2": "conversation",
    }
    assert [each.outcome for each in kernel.monitor.conversations.values()][1:] == ["completed"] * 2


def test_a_subagent_hands_back_the_tools_result(kernel):
    history = [user("Fix it.")]
    reply = delegate(kernel, history)
    scout(kernel)
    kernel.ask([*history, *kernel.with_results(reply)], **AGENT)
    assert kernel.monitor.conversations["delegate"].handed_back == kernel.items()[-1].size > 100


@pytest.mark.parametrize("thread", [None, "new"])
def test_subagents_nest(kernel, thread):
    delegate(kernel, "Fix it.", thread=thread)
    kernel.ask("Look.", calls=["search"], thread=thread, **SCOUT)
    kernel.ask("Rank these pages.", thread=thread)
    assert kernel.tree == {"conversation": None, "delegate": "conversation", "search": "delegate"}


def test_subagents_side_by_side_are_siblings(kernel):
    delegate(kernel, "Fix it.")
    for name in "abc":
        kernel.ask(f"Look at {name}.", calls=["search"], thread=name, **SCOUT)
    assert list(kernel.tree.values()) == [None, "conversation", "conversation", "conversation"]


def test_a_subagent_is_known_by_its_task_among_many_agents(plain):
    for name in "abc":
        delegate(plain, f"Fix {name}.", task=f"Look into the module {name}.", thread="new")
    plain.ask("Look into the module b.", thread="new", **AGENT)
    assert plain.tree["delegate"] == "conversation 2"


def test_no_parent_is_guessed_among_many_agents(kernel):
    for name in "ab":
        delegate(kernel, f"Fix {name}.", thread=name)
    kernel.ask("Look.", thread="new", **SCOUT)
    assert set(kernel.tree.values()) == {None}


def test_an_agent_that_ends_with_a_tool_call_is_no_parent(kernel):
    kernel.ask("Fix it.", tools=["read", "final_result"], calls=["final_result"])
    scout(kernel)
    assert set(kernel.tree.values()) == {None}


def test_an_agent_interrupted_in_an_earlier_cell_is_no_parent(kernel):
    delegate(kernel, "Fix it.")
    kernel.cell()
    scout(kernel)
    assert (set(kernel.tree.values()), kernel.monitor.context.tokens) == ({None}, 9000)


def test_two_agents_that_take_turns_are_not_parent_and_child(kernel):
    first, second = [user("Fix it.")], [user("Look.")]
    for _ in range(2):
        kernel.work(first, **AGENT)
        kernel.work(second, calls=["search"], **SCOUT)
    assert kernel.tree == {"conversation": None, "conversation 2": None}
