"""What stays one conversation, what becomes two, and where a drop is inferred."""

import pickle

import pytest

import ctxwidget

AGENT = {"system": "You fix bugs.", "tools": ["read"]}
HELPFUL = {"system": "You are a patient tutor of chemistry."}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def test_a_growing_history_is_one_conversation_across_cells(kernel):
    history = kernel.chat([], 2)
    kernel.cell()
    kernel.chat(history, 2, thread="new")
    assert (kernel.pattern, kernel.drops) == ("aaaa", [])


def test_a_history_need_not_hold_the_reply_as_it_was_given(kernel):
    kernel.ask([user("one")])
    kernel.ask([user("one"), assistant("ok"), user("two")], thread="new")
    assert kernel.pattern == "aa"


def test_a_timestamp_in_the_system_prompt_changes_nothing(kernel):
    history = []
    for day in ("Monday 9:05", "Tuesday 10:15", "Friday 23:59"):
        kernel.chat(history, system=f"It is {day}. You are a patient tutor of chemistry.")
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


@pytest.mark.parametrize(
    "change", [{"system": "Answer in French."}, {"model": "gpt-5"}, {"tools": ["read", "write"]}]
)
def test_one_change_of_setup_keeps_the_conversation(kernel, change):
    history = kernel.chat([], 2, **AGENT)
    kernel.chat(history, **AGENT | change)
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


def test_a_handoff_keeps_the_conversation(kernel):
    history = kernel.work([user("Refund me.")], tools=["transfer"], calls=["transfer"])
    kernel.ask(history, system="Handle refunds.", model="gpt-5")
    assert kernel.pattern == "aa"


def test_trimming_is_an_inferred_drop(kernel):
    history = kernel.chat([], 4, tokens=900)
    kernel.chat(history[-2:], tokens=300)
    (drop,) = kernel.monitor.compactions
    assert (drop.inferred, drop.trigger, drop.pre_tokens) == (True, "trimmed", 900)
    assert (kernel.pattern, kernel.monitor.context.tokens) == ("aaaaa", 300)


def test_trimming_with_no_new_message_is_a_drop_too(kernel):
    history = kernel.chat([], 4)
    kernel.ask(history[-4:-1])
    assert (kernel.pattern, kernel.drops) == ("aaaaa", ["trimmed"])


@pytest.mark.parametrize("thread", [None, "new"])
def test_a_sliding_window_is_marked_where_it_begins_to_slide(kernel, thread):
    history = []
    for _ in range(12):
        history = kernel.chat(history[-6:], thread=thread)
    assert (kernel.pattern, kernel.drops) == ("a" * 12, ["trimmed"])


def test_the_task_and_the_last_step_are_enough(kernel):
    history = kernel.work([user("Fix it.")], 3, thread="new")
    kernel.work([history[0], *history[-2:]], thread="new")
    assert (kernel.pattern, kernel.drops) == ("aaaa", ["trimmed"])


def test_results_cleared_in_place_are_an_edit(kernel):
    history = kernel.work([user("Fix it.")], 4)
    for message in history[:-1]:
        if message["role"] == "tool":
            message["content"] = "[cleared]"
    kernel.work(history, 2)
    assert (kernel.pattern, kernel.drops) == ("a" * 6, ["edited"])
    assert {item.tool for item in kernel.items() if item.kind == "tool_result"} == {"read"}


def test_an_earlier_message_that_is_rewritten_is_an_edit(kernel):
    history = kernel.chat([], 3)
    history[0] = user("Something else.")
    kernel.chat(history)
    assert (kernel.pattern, kernel.drops) == ("aaaa", ["edited"])


def test_a_summary_in_any_language_before_the_newest_messages(kernel):
    history = kernel.chat([], 5)
    kernel.chat([user("Resumen: hablamos de química."), *history[-2:]])
    assert (kernel.pattern, kernel.drops) == ("a" * 6, ["summarised"])


@pytest.mark.parametrize("heading", ["Summary: ", "Here is a summary of our conversation: "])
def test_a_summary_that_replaces_everything(kernel, heading):
    kernel.work([user("Fix it.")], 3)
    kernel.work([user(heading + "two files were read.")], 2)
    assert (kernel.pattern, kernel.drops) == ("a" * 5, ["summarised"])
    assert kernel.items()[2].kind == "summary"


def test_a_summariser_is_a_side_call_whose_answer_carries_the_conversation_on(kernel):
    history = kernel.work([user("Fix it.")], 3, tokens=900)
    summary = kernel.ask(f"Summarise this conversation: {history}", says=kernel.prose(20))
    assert kernel.monitor.context.tokens == 900
    kernel.work([user(summary["content"])])
    assert (kernel.pattern, kernel.drops) == ("aaaba", ["summarised"])
    assert kernel.tree == {"conversation": None, "summary": None}


def test_a_summariser_in_another_language_is_known_by_its_answer(plain):
    history = plain.chat([], 3, **HELPFUL)
    summary = plain.ask(f"Resume esto: {history}")
    plain.ask("Resumen: " + summary["content"], **HELPFUL)
    assert (plain.pattern, plain.drops) == ("aaaba", ["summarised"])


def test_tasks_that_open_with_a_summary_heading_are_separate(kernel):
    for ticket in ("Summary: login fails", "Summary: slow search"):
        kernel.work([user(ticket)], 2)
    assert (kernel.pattern, kernel.drops) == ("aabb", [])


def test_a_compaction_that_the_user_reports_is_not_inferred_again(kernel):
    history = kernel.chat([], 3, **HELPFUL)
    with kernel.monitor.compacting():
        kernel.ask(f"Shorten: {history}")
    kernel.ask("We spoke of acids.", **HELPFUL)
    assert (kernel.pattern, kernel.drops, len(kernel.monitor.compactions)) == ("aaaaa", [], 1)


def test_a_reminder_that_is_only_ever_last_is_no_drop(kernel):
    history = [user("Fix it.")]
    for left in (3, 2, 1):
        reply = kernel.ask([*history, user(f"{left} steps left.")], calls=["read"], **AGENT)
        history += kernel.with_results(reply)
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


def test_a_passage_retrieved_for_the_last_question_only(kernel):
    history = []
    for _ in range(3):
        question = kernel.prose()
        kernel.cell()
        asked = user(f"{kernel.prose()}\n{question}")
        reply = kernel.ask([*history, asked], thread="new", **HELPFUL)
        history += [user(question), reply]
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


def test_a_prefilled_reply_is_no_drop(kernel):
    history = []
    for _ in range(3):
        history.append(user(kernel.prose()))
        history.append(kernel.ask([*history, assistant("{")]))
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


def test_a_scratchpad_that_grows_inside_one_message(kernel):
    prompt = "Use the tools. Question: why?\nThought:"
    for _ in range(3):
        prompt += kernel.ask(prompt)["content"] + "\nObservation: because\nThought:"
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


def test_dropping_old_reasoning_is_no_drop(kernel):
    history = kernel.chat([], 1)
    history[-1]["reasoning_content"] = kernel.prose(500)
    kernel.chat(history)
    del history[1]["reasoning_content"]
    kernel.chat(history)
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


@pytest.mark.parametrize("turns", [0, 2])
@pytest.mark.parametrize("thread", [None, "new"])
@pytest.mark.parametrize("outcome", ["failed", "cancelled"])
def test_a_retry_is_no_second_conversation(kernel, turns, thread, outcome):
    history = [*kernel.chat([], turns), user("Go.")]
    kernel.send(history, thread=thread).end(outcome)
    kernel.ask(history, thread=thread)
    assert (kernel.pattern, kernel.drops) == ("a" * (turns + 2), [])
    assert kernel.monitor.billed.total == 100 * (turns + 1)


def test_a_retry_with_a_shorter_history(kernel):
    history = [*kernel.chat([], 3), user("Go.")]
    kernel.send(history).refuse(b"too long")
    kernel.ask(history[-1:])
    assert (kernel.pattern, kernel.drops) == ("aaaaa", ["trimmed"])


def test_the_next_of_a_batch_is_no_retry(kernel):
    examples = [user("2+2"), assistant("4")]
    kernel.send([*examples, user("What is the capital of Peru?")]).refuse(b"")
    kernel.ask([*examples, user("Name a noble gas.")])
    assert (kernel.pattern, kernel.drops) == ("ab", [])


def test_asking_for_another_answer_keeps_the_conversation(kernel):
    history = kernel.chat([], 2)
    history[-1] = kernel.ask(history[:-1])
    kernel.chat(history)
    assert (kernel.pattern, kernel.drops) == ("aaaa", [])


@pytest.mark.parametrize("says", [None, "The same long answer, every time that it is asked."])
def test_rollouts_that_share_a_prefix_are_separate(kernel, says):
    prefix = kernel.chat([], 2, says=says)
    rollouts = [kernel.chat(list(prefix), says=says) for _ in range(3)]
    for rollout in rollouts:
        kernel.chat(rollout, says=says)
    assert (kernel.pattern, kernel.drops) == ("aaabcabc", [])


def test_rollouts_of_one_prompt_are_told_apart_by_their_tool_calls(kernel):
    task = [user("Fix it.")]
    calls = [kernel.send(task, thread="new", **AGENT) for _ in range(8)]
    replies = [kernel.answer(call, says="I will read it.", calls=["read"]) for call in calls]
    for at in (2, 0, 7, 5, 1, 3, 6, 4):
        kernel.ask([*task, *kernel.with_results(replies[at])], thread="new", **AGENT)
    assert kernel.pattern == "abcdefgh" + "cahfbdge"
    assert set(kernel.tree.values()) == {None}


def test_rollouts_of_one_prompt_are_told_apart_by_their_threads(kernel):
    calls = {name: kernel.send([user("Hi.")], thread=name) for name in "abc"}
    for call in calls.values():
        kernel.answer(call, says="Hello.")
    for name in "bac":
        kernel.ask([user("Hi."), assistant("Hello."), user("More.")], thread=name)
    assert kernel.pattern == "abcbac"


def test_a_cancelled_rollout_is_not_taken_over_by_the_next(kernel):
    kernel.send([user("Hi.")], thread="a")
    kernel.send([user("Hi.")], thread="b").end("cancelled")
    kernel.ask([user("Hi.")], thread="b")
    assert kernel.pattern == "abc"


def test_questions_after_the_same_examples_are_separate(kernel):
    examples = [user("Great!"), assistant("positive"), user("Awful."), assistant("negative")]
    for words in (40, 5, 20):
        kernel.ask([*examples, user(kernel.prose(words))], says="positive")
    assert (kernel.pattern, kernel.drops) == ("abc", [])


def test_one_question_about_many_documents_is_many_conversations(kernel):
    for words in (400, 50, 200):
        kernel.ask([user(kernel.prose(words)), assistant("Read."), user("Is it spam?")])
    assert (kernel.pattern, kernel.drops) == ("abc", [])


def test_a_label_wins_over_content(kernel):
    with kernel.monitor.conversation("one"):
        history = kernel.chat([], 2)
    with kernel.monitor.conversation("two"):
        kernel.chat(history)
        kernel.ask("Something unrelated.")
    assert (kernel.pattern, kernel.drops) == ("aabb", [])
    assert list(kernel.tree) == ["one", "two"]


def test_a_drop_is_inferred_under_a_label(kernel):
    with kernel.monitor.conversation("one"):
        kernel.chat(kernel.chat([], 4)[-2:])
    assert kernel.drops == ["trimmed"]


@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_restored_monitor_goes_on(kernel, tmp_path, how):
    first, second = kernel.work([user("One.")], 2), kernel.chat([], 3)
    if how == "file":
        kernel.monitor.save(tmp_path / "run.jsonl")
        kernel.monitor = ctxwidget.load(tmp_path / "run.jsonl")
    else:
        kernel.monitor = pickle.loads(pickle.dumps(kernel.monitor))
    kernel.work(first)
    kernel.chat(second[-2:])
    assert (kernel.pattern, kernel.drops) == ("aabbbab", ["trimmed"])


@pytest.mark.slow
def test_conversations_are_found_among_hundreds(plain):
    histories = [plain.chat([], **HELPFUL) for _ in range(600)]
    for history in histories:
        plain.chat(history, **HELPFUL)
    assert [each.billed.total for each in plain.monitor.conversations.values()] == [200] * 600
