"""Many agents of many habits, interleaved at random, against what each really is."""

import random

import pytest


def user(text):
    return {"role": "user", "content": text}


def slide(history):
    return history[:1] + history[1:][-4:]


def clear_results(history):
    old = [{**each, "content": "[cleared]"} if each["role"] == "tool" else each for each in history]
    return old[:-1] + history[-1:]


def remind(history):
    return [*history, user(f"{len(history)} messages so far.")]


def agent(kernel, rng, name, sent):
    """One conversation. It yields wherever another could run."""
    habit = rng.choice([list, list, slide, clear_results, remind])
    uses_tools = habit in (clear_results, remind) or rng.random() < 0.5
    has_timestamp = rng.random() < 0.3
    # Without tool calls or a thread of its own, a streamed rollout has only its task to tell it by.
    is_own_thread = rng.random() < 0.5 or habit is remind
    task = "Fix it." if uses_tools and rng.random() < 0.5 else kernel.prose()
    history = [user(task)]
    for step in range(rng.randint(1, 8)):
        request = {
            "system": "You fix bugs, and are careful about it."
            + f" It is 9:{step}." * has_timestamp,
            "tools": ["read"] * uses_tools,
            "thread": name if is_own_thread else "new",
        }
        if (step or is_own_thread) and rng.random() < 0.15:
            sent.append(name)
            kernel.send(habit(history), **request).refuse(b"")
            yield
        sent.append(name)
        call = kernel.send(habit(history), **request)
        yield
        if uses_tools:
            history += kernel.with_results(kernel.answer(call, says="Next.", calls=["read"]))
        else:
            history += [kernel.answer(call), user(rng.choice(["Go on.", kernel.prose()]))]
        yield


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_each_request_is_in_its_own_agents_conversation(kernel, seed):
    rng, sent = random.Random(seed), []
    running = [agent(kernel, rng, f"agent {n}", sent) for n in range(24)]
    while running:
        chosen = rng.choice(running)
        if next(chosen, "done") == "done":
            running.remove(chosen)
    order = list(dict.fromkeys(sent))
    assert kernel.pattern == "".join(chr(ord("a") + order.index(name)) for name in sent)
    assert set(kernel.tree.values()) == {None}
