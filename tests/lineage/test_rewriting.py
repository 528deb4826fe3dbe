"""Histories that are not sent back as they were received."""

import json
import random

import pytest

AGENT = {"system": "You fix bugs.", "tools": ["read"]}
CLOSING = "\n\nGive your next thought.\nBe brief."
NOTES = "So far three modules were read, and the fault seems to lie where dates are parsed twice."


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


@pytest.mark.parametrize("words", [3, 900])
def test_a_scratchpad_that_grows_before_closing_lines(kernel, words):
    pad = "Why?"
    for n in range(4):
        thought = kernel.ask(pad + CLOSING, system="Think.")["content"]
        pad += f"\n[thought {n}] {thought}\n[seen {n}] {kernel.prose(words)}"
    assert (kernel.pattern, kernel.drops) == ("aaaa", [])


def test_a_scratchpad_that_grows_by_blocks(kernel):
    texts = ["Why?"]
    for _ in range(4):
        blocks = [{"type": "text", "text": text} for text in (*texts, CLOSING)]
        texts.append(kernel.ask([user(blocks)], system="Think.")["content"] + "\nSeen: nothing.")
    assert (kernel.pattern, kernel.drops) == ("aaaa", [])


def test_ever_more_blocks_before_one_question_are_no_scratchpad(plain):
    texts = ["Read these."]
    for n in range(3):
        blocks = [{"type": "text", "text": text} for text in (*texts, "What is the code?")]
        plain.ask([user(blocks)], says="Probably seven.")
        texts.append(f"Filler {n}.")
    assert plain.pattern == "abc"


@pytest.mark.parametrize(("keeps_reply", "pattern"), [(True, "aaa"), (False, "abc")])
def test_a_scratchpad_in_the_system_prompt(plain, keeps_reply, pattern):
    pad = "You think in steps, and your notes follow."
    for _ in range(3):
        thought = plain.ask("What next?", system=pad)["content"]
        pad += f"\n{thought if keeps_reply else 'Be careful.'}"
    assert (plain.pattern, plain.drops) == (pattern, [])


def test_ever_more_filler_before_one_question_is_no_scratchpad(plain):
    for lines in (10, 20, 30):
        plain.ask("Filler goes here.\n" * lines + "What is the code?", says="Probably seven.")
    assert plain.pattern == "abc"


def test_a_question_that_begins_with_the_last_is_no_scratchpad(kernel):
    for question in ("Factor 1", "Factor 12"):
        kernel.ask(question)
    assert kernel.pattern == "ab"


@pytest.mark.parametrize(
    ("reply", "text", "expected"),
    [
        ("Action: search\nAction Input: x", "Observation: y", ("tool_result", "search", 200)),
        ('<tool_call>{"name": "ls"}', "<tool_response>y", ("tool_result", "ls", 200)),
        ("```sh\nls\n```", "<returncode>0</returncode>", ("tool_result", None, 200)),
        ("What did you see?", "Observation: it turned blue", ("user", None, 100)),
        ("```sh\nls\n```", "That failed.", ("user", None, 100)),
    ],
)
def test_a_result_in_a_users_message(kernel, reply, text, expected):
    kernel.ask([user("Go."), kernel.ask("Go.", says=reply), user(text)])
    last = kernel.items()[-1]
    assert (last.kind, last.tool, kernel.monitor.turn.total) == expected


def test_results_in_users_messages_after_a_call_that_was_read_before(plain):
    task, call = user(plain.prose(900)), assistant("Action: search\nAction Input: x")
    for seen in ("y", "z", "z"):
        plain.cell()
        plain.ask([task, call, user(f"Observation: {seen}")], system=plain.prose())
        assert plain.items()[-1].kind == "tool_result"


def test_a_real_call_shows_that_the_next_message_is_its_result(kernel):
    history = [user("Fix it.")]
    for _ in range(3):
        kernel.ask(history, calls=["read"], **AGENT)
        history += [assistant("Ich lese."), user(kernel.prose())]
    results = [item.tool for item in kernel.items() if item.kind == "tool_result"]
    assert (kernel.pattern, results) == ("aaa", ["read", "read"])


def test_agents_with_an_empty_first_message(kernel):
    histories = [[user("")], [user("")]]
    for _ in range(2):
        for history, thread in zip(histories, "ab", strict=True):
            kernel.work(history, thread=thread)
    assert (kernel.pattern, kernel.drops) == ("abab", [])


@pytest.mark.parametrize(("first", "drops"), [(0, []), (3, ["trimmed"])])
def test_a_history_carried_to_another_model_with_new_call_ids(kernel, first, drops):
    history = kernel.work([user("Fix it.")], 4)
    history = kernel.chat([*history, kernel.ask(history, **AGENT)], first and 2, **AGENT)
    carried = json.loads(json.dumps(history[first * 3 :]).replace("call_", "other_"))
    kernel.chat(carried, model="gpt-5", **AGENT)
    assert (set(kernel.pattern), kernel.drops) == ({"a"}, drops)


@pytest.mark.parametrize("place", ["system", "task", "between"])
@pytest.mark.parametrize("by_itself", [False, True])
def test_an_agent_goes_on_from_its_own_summary(kernel, place, by_itself):
    history, system = [user("Fix the bug in the date parser.")], AGENT["system"]
    task = history[0]["content"]
    for notes in (NOTES, NOTES.replace("three", "six")):
        kernel.work(history, 3, system=system)
        request = "Summarise this conversation."
        asked = [*history, user(request)] if by_itself else [user(f"{history} {request}")]
        call = kernel.send(asked, **AGENT | {"system": system} if by_itself else {})
        kernel.answer(call, says=notes, output=20)
        system = f"{AGENT['system']}\n{notes}" if place == "system" else system
        text = {"system": task, "task": f"{task}\n{notes}", "between": f"{task}\n{notes}\nGo on."}
        history = [user(text[place])]
    kernel.work(history, system=system)
    assert [each.trigger for each in kernel.monitor.compactions] == ["summarised"] * 2


def test_a_summary_that_was_asked_for_in_another_language(plain):
    history = plain.work([user("Fix the bug in the date parser.")], 3)
    plain.ask([*history, user("Fasse alles zusammen.")], says=NOTES, **AGENT)
    plain.work([history[0], user(f"Notizen: {NOTES} Weiter.")])
    assert (plain.pattern, plain.drops) == ("aaaaa", ["summarised"])


def test_the_next_task_after_a_closing_summary_is_new(plain):
    for task in ("dates", "times"):
        history = plain.work([user(f"Please fix the bug that is in the parser of {task}.")], 2)
        call = plain.send([*history, user("Summarise this conversation.")], **AGENT)
        plain.answer(call, says=NOTES, output=20)
    assert (plain.pattern, plain.drops) == ("aaabbb", [])


@pytest.mark.parametrize("seed", range(4))
def test_a_sliding_window_counts_once_whatever_the_questions_sizes(kernel, seed):
    history = []
    for size in random.Random(seed).choices([3, 50, 900], k=14):
        history = [*history[-6:], user(kernel.prose(size))]
        history.append(kernel.ask(history, says="Here is what stands out in this report."))
    assert (set(kernel.pattern), kernel.drops) == ({"a"}, ["trimmed"])


@pytest.mark.parametrize("sizes", [[200] * 8, [900, 5] * 4, [5, 5, 900, 900] * 2])
@pytest.mark.parametrize(("every", "count"), [(1, 1), (3, 2)])
def test_equal_trims_count_alike_whatever_the_results_sizes(kernel, sizes, every, count):
    history = [user("Fix it.")]
    for step, size in enumerate(sizes, 1):
        kernel.work(history)
        history[-1]["content"] = kernel.prose(size)
        if step % every == 0:
            del history[1:-4]
    assert kernel.drops == ["trimmed"] * count
