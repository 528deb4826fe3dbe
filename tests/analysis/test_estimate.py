"""`monitor.estimate`, against responses whose counts the tests choose."""

import json
import pickle
import random
import re
from itertools import count
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxwidget
from ctxwidget import ContextMonitor, policies

MODEL = "gpt-4o"
WORDS = re.findall(r"\w+", "the meter shows how full a window is and what each request of an agent")
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
_ids = count()


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def answer(monitor, messages, prompt, reply="Very well.", output=3, shown=True, **request):
    request = {"model": MODEL, "messages": messages, **request}
    response = {
        "id": f"chat-{next(_ids)}",
        "object": "chat.completion",
        "model": request["model"],
        "choices": [{"index": 0, "message": assistant(reply), "finish_reason": "stop"}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": output},
    }
    monitor.feed(response, request=request if shown else None)
    return [*messages, assistant(reply)]


def chat(monitor, steps=6, per_word=1.0, seed=0, **options):
    """Each step asks 1,000 words and is answered in 3 tokens. A message has 4 tokens of markup."""
    messages = []
    for step in range(steps):
        messages.append(user(prose(1000, seed + step)))
        size = round((step + 1) * (1000 * per_word + 4)) + step * 7
        messages = answer(monitor, messages, size, **options)
    return messages


class TestGoingOnFromAMeasurement:
    def test_a_prompt_that_was_measured_is_exact(self):
        monitor = ContextMonitor(10_000)
        messages = chat(monitor)

        estimate = monitor.estimate(model=MODEL, messages=messages[:-1], max_tokens=500)

        assert repr(estimate) == (
            "Estimate(tokens=6059, high=6059, output=500, capacity=10000, fits=True)"
        )
        assert estimate.measured == 6059

    @pytest.mark.parametrize(("per_word", "truth"), [(1.0, 8070), (1.5, 12_070)])
    def test_new_text_is_sized_as_the_model_sized_the_old(self, per_word, truth):
        monitor = ContextMonitor()
        messages = [*chat(monitor, per_word=per_word), user(prose(2000, 99))]

        estimate = monitor.estimate(model=MODEL, messages=messages)

        assert estimate.tokens == pytest.approx(truth, rel=0.015)
        assert truth <= estimate.high <= truth * 1.07

    def test_the_reply_is_as_large_as_its_output_was(self):
        monitor = ContextMonitor()
        messages = answer(monitor, [user("Write.")], 10, prose(2000), 2600)

        estimate = monitor.estimate(messages=[*messages, user("More.")])

        assert 2614 <= estimate.tokens <= estimate.high <= 2660

    def test_a_reply_that_was_cut_is_sized_anew(self):
        monitor = ContextMonitor()
        answer(monitor, [user("Write.")], 10, prose(2000), 2600)

        messages = [user("Write."), assistant(prose(2000)[:400]), user("More.")]

        assert monitor.estimate(messages=messages).tokens < 200

    @pytest.mark.parametrize(("then", "tokens"), [("result", 5100), ("question", 100)])
    def test_hidden_reasoning_counts_within_its_turn_and_may_after_it(self, then, tokens):
        monitor, asked = ContextMonitor(), [user("Think.")]
        thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x" * 900}
        call = {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"}
        usage = {"input_tokens": 70, "output_tokens": 5010}
        usage["output_tokens_details"] = {"reasoning_tokens": 5000}
        response = {"object": "response", "id": "r1", "status": "completed", "model": "o3"}
        response |= {"output": [thought, call], "usage": usage}
        monitor.feed(response, request={"model": "o3", "input": asked})
        result = {"type": "function_call_output", "call_id": "c1", "output": "ok"}

        last = result if then == "result" else user("Never mind.")
        estimate = monitor.estimate(model="o3", input=[*asked, thought, call, last])

        assert estimate.tokens == pytest.approx(tokens, abs=20)
        assert 5090 < estimate.high < 5250

    def test_dropping_history_takes_off_what_it_measured(self):
        monitor = ContextMonitor(9500)
        messages = [*chat(monitor, per_word=1.5), user(prose(1000, 99))]

        before = monitor.estimate(messages=messages)
        after = monitor.estimate(messages=messages[8:])

        assert (before.fits, after.fits) == (False, True)
        assert after.measured == pytest.approx(2 * 1511, abs=10)
        assert after.high >= 2 * 1511 + 1504

    def test_a_new_timestamp_leaves_the_system_prompt_measured(self):
        def system(time):
            return {"role": "system", "content": f"It is {time}. {prose(3000)}"}

        monitor = ContextMonitor()
        messages = answer(monitor, [system("10:01"), user("Go.")], 4500)

        estimate = monitor.estimate(messages=[system("10:02"), *messages[1:], user("On.")])

        assert estimate.tokens == pytest.approx(4513, abs=15)

    def test_digits_after_prose_are_allowed_a_token_each(self):
        monitor = ContextMonitor()
        digits = "".join(random.Random(0).choices("0123456789", k=50_000))

        estimate = monitor.estimate(messages=[*chat(monitor), user(digits)])

        assert estimate.high >= 56_070

    def test_each_conversation_has_its_own_measurement(self):
        monitor = ContextMonitor()
        first = chat(monitor, 3)
        with monitor.subagent():
            second = chat(monitor, 2, per_word=2, seed=50)

        assert monitor.estimate(messages=first[:-1]).tokens == 3026
        assert monitor.estimate(messages=second[:-1]).tokens == 4015

    def test_a_label_gives_the_model_and_its_window(self):
        monitor = ContextMonitor(5000)
        chat(monitor, 1)
        with monitor.conversation("judge", overhead=True):
            messages = chat(monitor, 1, seed=9, model="gpt-4.1")
            estimate = monitor.estimate(messages=messages[:-1])

        assert (estimate.tokens, estimate.capacity) == (1004, 1_047_576)

    def test_another_models_count_is_no_measurement(self):
        monitor = ContextMonitor()
        messages = chat(monitor)

        estimate = monitor.estimate(model="claude-haiku-4-5", messages=messages)

        assert (estimate.measured, estimate.capacity) == (0, 200_000)
        assert estimate.high > 6066 * 1.3

    def test_another_model_may_count_as_heavily_as_the_last(self):
        monitor = ContextMonitor()
        messages = chat(monitor, per_word=2.5)

        assert monitor.estimate(model="gpt-4.1", messages=messages).high >= 15_066

    @pytest.mark.parametrize("words", [3000, 9000])
    def test_a_message_that_grows_in_place_is_measured_but_for_its_growth(self, words):
        monitor, notes = ContextMonitor(), prose(words)
        answer(monitor, [user(f"{notes}\nWhat next?")], words * 3 // 2)
        messages = [user(f"{notes}\n{prose(200, 1)}\nWhat next?")]

        estimate = monitor.estimate(messages=messages)

        assert estimate.tokens == pytest.approx(words * 3 // 2 + 300, abs=45)
        assert monitor.estimate(messages=messages) == estimate

    def test_a_chain_goes_on_from_a_response_that_was_fed_alone(self):
        monitor = ContextMonitor()
        response = {"object": "response", "id": "r1", "status": "completed", "model": "o3"}
        monitor.feed(response | {"usage": {"input_tokens": 7000, "output_tokens": 500}})

        estimate = monitor.estimate(model="o3", previous_response_id="r1", input="Go on.")

        assert 7500 < estimate.tokens < estimate.high < 7550

    def test_a_local_models_chat_needs_no_model(self):
        monitor, messages = ContextMonitor(1000), [user(prose(600))]
        monitor.record(prompt=700, output=3, model="smol", messages=messages)
        messages += [assistant("Very well."), user("Go on.")]

        assert monitor.estimate(messages=messages, max_new_tokens=200).fits is True
        assert monitor.estimate(messages=messages, max_new_tokens=290).fits is False

    def test_the_count_of_a_prompt_that_the_server_cut_is_passed_over(self):
        monitor = ContextMonitor()
        messages = answer(monitor, [*chat(monitor), user(prose(4000, 99))], 2048)

        assert monitor.estimate(messages=messages).tokens == pytest.approx(10_077, rel=0.03)

    def test_a_loaded_monitor_estimates_as_the_saved_one_did(self, tmp_path):
        monitor = ContextMonitor(9000)
        messages = [*chat(monitor), user(prose(500, 99))]
        monitor.save(tmp_path / "run.jsonl")

        loaded = ctxwidget.load(tmp_path / "run.jsonl").estimate(messages=messages)

        assert loaded == monitor.estimate(messages=messages)
        assert loaded.measured == 6066

    def test_responses_fed_alone_are_gone_on_from_while_they_suit_the_history(self):
        monitor = ContextMonitor()
        messages = [*chat(monitor, per_word=1.3, shown=False), user("And so?")]

        assert monitor.estimate(messages=messages).tokens == pytest.approx(7873, abs=10)
        assert monitor.estimate(messages=messages[-3:]).measured == 0
        monitor.mark_compaction()
        assert monitor.estimate(messages=messages).measured == 0

    def test_a_replay_has_no_measurement(self):
        monitor = ContextMonitor()
        messages = chat(monitor)

        with pytest.raises(ValueError, match="use the monitor that was replayed"):
            monitor.replay(policies.KeepAll()).estimate(messages=messages)


class TestFitting:
    @pytest.mark.parametrize(
        "name", ["max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"]
    )
    def test_the_output_must_fit_too(self, name):
        monitor = ContextMonitor(7000)
        messages = chat(monitor)[:-1]

        assert monitor.estimate(messages=messages, **{name: 941}).fits is True
        assert monitor.estimate(messages=messages, **{name: 942}).fits is False

    @pytest.mark.parametrize(
        ("model", "capacity", "fits"),
        [
            ("gpt-5", None, True),
            ("gemini-2.5-flash", None, True),
            ("gpt-4.1", None, False),
            ("gpt-5", 400_000, False),
        ],
    )
    def test_an_input_limit_leaves_the_output_out(self, model, capacity, fits):
        request = {"model": model, "messages": [user("Hi.")], "max_tokens": 2_000_000}

        assert ContextMonitor(capacity).estimate(**request).fits is fits

    def test_with_no_window_it_is_not_known(self):
        estimate = ContextMonitor().estimate(model="home-made", messages=[user("Hi.")])

        assert (estimate.fits, estimate.capacity) == (None, None)
        with pytest.raises(TypeError, match="fits is False"):
            bool(estimate)

    def test_ollama_runs_the_window_that_is_asked_for(self):
        def estimate(**options):
            messages = [user(prose(1000))]
            return ContextMonitor().estimate(
                model="gpt-oss-20b", messages=messages, options=options
            )

        assert estimate(num_ctx=4096, num_predict=-1).fits is True
        assert estimate(num_ctx=4096, num_predict=3500).fits is False
        assert estimate(temperature=0).fits is None


class TestWhatCannotBeSized:
    @pytest.mark.parametrize(
        ("request_", "unsized"),
        [
            ({"messages": [user([IMAGE])]}, "image"),
            ({"messages": [user([{"type": "file", "file": {"file_id": "f"}}])]}, "file"),
            ({"messages": [user([{"type": "hologram"}])]}, "unknown block"),
            ({"input": "Hi.", "tools": [{"type": "web_search"}]}, "server tool"),
            ({"input": [{"type": "compaction", "encrypted_content": "x"}]}, "encrypted content"),
            ({"input": "Hi.", "previous_response_id": "resp_0"}, "what the server holds"),
            ({"contents": "Hi.", "config": {"cached_content": "c/1"}}, "what the server holds"),
            ({"messages": [user("Hi.")], "system_prompt": "Be brief."}, "system_prompt="),
            ({"messages": [user("Hi.")], "background_notes": prose(900)}, "background_notes="),
        ],
    )
    def test_it_is_named_and_nothing_is_promised(self, request_, unsized):
        estimate = ContextMonitor(100_000).estimate(model=MODEL, **request_)

        assert (estimate.unsized, estimate.high, estimate.fits) == ((unsized,), None, None)
        assert f"unsized=({unsized!r},)" in repr(estimate)

    def test_the_rest_may_be_too_much_already(self):
        messages = [user([IMAGE]), user(prose(3000))]

        assert ContextMonitor(2000).estimate(messages=messages).fits is False

    def test_a_measured_image_is_sized_and_tells_of_the_next(self):
        monitor = ContextMonitor(100_000)
        messages = answer(monitor, [user([IMAGE])], 800)
        other = {"type": "image_url", "image_url": {"url": "https://example.com/b.png"}}

        same = monitor.estimate(messages=[*messages, user("And?")])
        more = monitor.estimate(messages=[*messages, user([other])])

        assert 807 <= same.tokens <= same.high <= 850
        assert more.tokens == pytest.approx(1607, abs=15)
        assert more.high > 5800

    def test_a_schema_for_the_reply_is_in_the_prompt(self):
        shape = {"type": "json_schema", "json_schema": {"schema": {"title": prose(1000)}}}

        estimate = ContextMonitor().estimate(messages=[user("Hi.")], response_format=shape)

        assert estimate.tokens > 900


class TestKeywords:
    @pytest.mark.parametrize(
        ("request_", "said"),
        [
            ({}, "no `messages`"),
            ({"request": {"messages": []}}, r"as in estimate\(\*\*request\)"),
            ({"mesages": [user("Hi.")]}, "did you mean 'messages'"),
            ({"messages": [user("Hi.")], "max_token": 9}, "did you mean 'max_tokens'"),
            ({"messages": [user("Hi.")], "tool": []}, "did you mean 'tools'"),
            ({"contents": "Hi.", "config": {"system_instructions": "x"}}, "'system_instruction'"),
            ({"messages": "Hi."}, "must be a list, not a str"),
            ({"messages": ["Hi."]}, "has no `role`"),
            ({"messages": [user(object())]}, "not JSON"),
            ({"messages": [user("Hi.")], "max_tokens": "9"}, "must be a whole number"),
            ({"messages": [user("Hi.")], "tools": 3}, r"\$\.tools"),
            ({"message": "Hi.", "config": {}}, "get_history"),
            ({"contents": [user("Hi.")]}, "has no `parts`"),
        ],
    )
    def test_what_cannot_be_read_is_an_error(self, request_, said):
        with pytest.raises(TypeError, match=said):
            ContextMonitor().estimate(**request_)

    def test_an_iterator_is_refused_unread(self):
        messages = iter([user("Hi.")])

        with pytest.raises(TypeError, match="must be a list"):
            ContextMonitor().estimate(messages=messages)
        assert list(messages) == [user("Hi.")]

    @pytest.mark.parametrize(
        "odd", [user("cut \ud83d"), MappingProxyType(user("Hi.")), {**user("Hi."), "n": 10**30}]
    )
    def test_odd_messages_are_read(self, odd):
        assert 5 < ContextMonitor().estimate(messages=(odd,)).tokens < 20

    def test_the_messages_tell_their_format_when_the_model_changes(self):
        monitor = ContextMonitor()
        response = {"type": "message", "id": "m", "role": "assistant", "model": "claude-haiku-4-5"}
        monitor.feed(response | {"content": [], "usage": {"input_tokens": 9, "output_tokens": 1}})
        function = {"name": "write", "arguments": json.dumps({"text": prose(2000)})}
        call = {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}

        estimate = monitor.estimate(model=MODEL, messages=[call, *[user("On.")] * 20])

        assert (estimate.tokens > 2000, estimate.unsized) == (True, ())


STEPS = st.lists(
    st.tuples(
        st.integers(0, 2), st.sampled_from(["grow", "grow", "trim", "unseen"]), st.booleans()
    ),
    min_size=1,
    max_size=8,
)


@pytest.mark.slow
@given(STEPS)
def test_estimating_changes_no_figure_and_no_later_estimate(steps):
    def run(*, estimates):
        labelled = []
        monitor = ContextMonitor(10**6, label_calls=lambda *call: labelled.append(call))
        function = {"name": "read", "arguments": "{}"}
        call = {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}
        histories = [[], [], []]
        for number, (which, action, is_reloaded) in enumerate(steps):
            kept = histories[which][2:] if action == "trim" else histories[which]
            messages = [*kept, user(prose(600, number))]
            if estimates:
                before = pickle.dumps(monitor)
                for each in (messages, messages[1:], [*histories[which - 1], call]):
                    monitor.estimate(model=MODEL, messages=each)
                assert (pickle.dumps(monitor), labelled) == (before, [])
            size, reply = 700 * len(messages), f"This is the answer numbered {number}."
            histories[which] = answer(monitor, messages, size, reply, 8, action != "unseen")
            if is_reloaded:
                monitor = pickle.loads(pickle.dumps(monitor))
        table = monitor.to_frame()
        return (
            [monitor.estimate(messages=[*each, user(prose(300))]) for each in histories],
            table[["conversation", "turn", "input"]].to_numpy().tolist(),
            monitor.breakdown().to_csv(),
            (repr(monitor), monitor.main, len(monitor.compactions)),
        )

    assert run(estimates=True) == run(estimates=False)
