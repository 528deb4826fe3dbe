"""A request that failed, and what is sent in its place."""

import pytest

AGENT = {"system": "You fix bugs.", "tools": ["read"]}


def user(text):
    return {"role": "user", "content": text}


def cleared(message):
    return {**message, "content": "[cleared]"} if message["role"] == "tool" else message


# Each takes the failed history, and gives the next one, its changed settings and the drops.
EDITS = {
    "instructions": lambda history: (history, {"system": "Répondez vite."}, []),
    "tools": lambda history: (history, {"tools": ["grep"]}, []),
    "model": lambda history: (history, {"model": "gpt-5", "max_tokens": 9}, []),
    "all settings": lambda history: (history, {"system": None, "tools": [], "model": "o3"}, []),
    "cut, and all settings": lambda history: (
        [history[0], *history[3:], user("Go on.")],
        {"system": None, "tools": [], "model": "o3"},
        ["trimmed"],
    ),
    "note added": lambda history: ([*history, user("Be brief.")], {}, []),
    "result cleared": lambda history: ([*history[:-1], cleared(history[-1])], {}, ["edited"]),
    "all cleared": lambda history: (list(map(cleared, history)), {}, ["edited"]),
    "oldest cut": lambda history: ([history[0], *history[3:]], {}, ["trimmed"]),
    "newest cut": lambda history: (history[:-2], {}, ["trimmed"]),
}


@pytest.mark.parametrize("is_new_cell", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_agents_failed_step_that_is_edited(plain, edit, is_new_cell):
    history = plain.work([user("Fix it.")], 3)
    plain.send(history, **AGENT).refuse(b"no")
    if is_new_cell:
        plain.cell()
    history, settings, drops = EDITS[edit](history)
    plain.ask(history, **AGENT | settings)
    assert (plain.pattern, plain.drops) == ("aaaaa", drops)


@pytest.mark.parametrize("is_new_cell", [False, True])
@pytest.mark.parametrize("edit", ["model", "instructions", "cut", "oldest cut"])
def test_a_failed_first_request_that_is_edited(plain, edit, is_new_cell):
    paper = plain.prose(900)
    sent = [user(plain.prose()), user(paper)]
    plain.send(sent, system="You read papers.").refuse(b"no")
    if is_new_cell:
        plain.cell()
    again = {"cut": [sent[0], user(paper[:2000])], "oldest cut": sent[1:]}.get(edit, sent)
    system = "Lisez." if edit == "instructions" else "You read papers."
    plain.ask(again, system=system, model="gpt-5" if edit == "model" else "gpt-4o")
    assert plain.pattern == "aa"


@pytest.mark.parametrize(("is_new_cell", "pattern"), [(False, "ab"), (True, "aa")])
def test_a_like_question_is_a_correction_only_in_a_later_cell(plain, is_new_cell, pattern):
    plain.send([user("Name the capital city of this country: Per")]).refuse(b"no")
    if is_new_cell:
        plain.cell()
    plain.ask("Name the capital city of this country: Peru, please")
    assert (plain.pattern, plain.drops) == (pattern, [])


@pytest.mark.parametrize("is_new_cell", [False, True])
def test_a_retry_with_another_last_message(kernel, is_new_cell):
    history = kernel.chat([], 1)
    kernel.send([*history, user("Tell me more.")]).refuse(b"slow down")
    if is_new_cell:
        kernel.cell()
    kernel.ask([*history, user("What else is there?")])
    assert (kernel.pattern, kernel.drops) == ("aaa", [])


def test_a_cell_that_failed_part_way_and_is_run_again_is_new(kernel):
    examples = [user("2+2"), {"role": "assistant", "content": "4"}]
    history = kernel.chat(list(examples), 1)
    kernel.send([*history, user("More.")]).refuse(b"")
    kernel.cell()
    kernel.chat(list(examples), 1)
    assert (kernel.pattern, kernel.drops) == ("aab", [])
