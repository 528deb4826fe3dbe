"""`monitor.estimate` for unusual text, other models' windows, loose keywords and schemas."""

from collections import deque
from types import SimpleNamespace

import pydantic
import pytest

from ctxwidget import ContextMonitor

from .test_estimate import MODEL, answer, chat, prose, user

SCHEMA = {"type": "object", "description": prose(1000)}
TOOL = {"type": "function", "function": {"name": "read", "description": prose(300)}}
HI = [user("Hi.")]


def openai_shape(schema):
    return {"type": "json_schema", "json_schema": {"name": "form", "schema": schema}}


# The counts are those of GPT-2's tokenizer, for 200 of the line.
@pytest.mark.parametrize(
    ("line", "truth"),
    [
        ("Wanafunzi walisoma vitabu vingi maktabani wiki iliyopita. ", 4801),
        ("Kami akan membangun jembatan baru sebelum akhir tahun. ", 4601),
        ("no\t\t\t\t\tyes\t\t\n", 2000),
        ("\x1b[31mfailed\x1b[0m\r\n", 2200),
    ],
)
def test_high_allows_for_text_unlike_english(line, truth):
    monitor = ContextMonitor()
    messages = [*chat(monitor), user(line * 200)]

    assert monitor.estimate(messages=messages).high >= 6070 + truth
    assert ContextMonitor().estimate(messages=messages[-1:]).high >= truth


class TestWhoseWindow:
    def test_a_summariser_has_its_own(self):
        monitor = ContextMonitor(200_000)
        answer(monitor, HI, 10)

        with monitor.compacting():
            other = monitor.estimate(model="gpt-4", messages=[user(prose(9000))])
            same = monitor.estimate(model=MODEL, messages=HI)
            answer(monitor, HI, 10, model="gpt-4")
            answer(monitor, HI, 10)

        assert (other.capacity, other.fits, same.capacity) == (8192, False, 200_000)
        assert list(monitor.to_frame().capacity) == [200_000, 8192, 200_000]

    def test_a_subagent_has_its_own_before_the_first_request(self):
        monitor = ContextMonitor(200_000)

        with monitor.subagent("search"):
            assert monitor.estimate(model="gpt-4", messages=HI).capacity == 8192

    @pytest.mark.parametrize(("asked", "window"), [(1024, 1024), (16_000, 8000)])
    def test_the_smaller_of_num_ctx_and_capacity_decides(self, asked, window):
        estimate = ContextMonitor(8000).estimate(
            model="llama3", messages=[user(prose(2000))], options={"num_ctx": asked}
        )

        assert (estimate.capacity, estimate.fits) == (window, window == 8000)


class TestLooseKeywords:
    @pytest.mark.parametrize("collect", [deque, lambda each: dict(enumerate(each)).values()])
    def test_any_collection_is_read(self, collect):
        estimate = ContextMonitor().estimate(messages=collect(HI), tools=collect([TOOL]))

        assert 300 < estimate.tokens < 450

    @pytest.mark.parametrize(
        ("limits", "fits"),
        [
            ({"max_length": 4000}, True),
            ({"max_length": 4001}, False),
            ({"max_length": 500}, False),
            ({"max_length": 9000, "max_new_tokens": 10}, True),
            ({"generation_config": SimpleNamespace(max_length=9000)}, False),
            ({"generation_config": SimpleNamespace(max_length=20)}, True),
            ({"generation_config": SimpleNamespace(max_length=20, max_new_tokens=3500)}, False),
        ],
    )
    def test_the_limits_of_transformers(self, limits, fits):
        monitor = ContextMonitor(4000)
        answer(monitor, messages := [user(prose(1000))], 1004)

        assert monitor.estimate(messages=messages, **limits).fits is fits


class Form(pydantic.BaseModel):
    field: str = pydantic.Field(description=prose(1000))


class TestASchemaForTheReply:
    @pytest.mark.parametrize(
        "request_",
        [
            {"messages": HI, "response_format": openai_shape(SCHEMA)},
            {"messages": HI, "response_format": Form},
            {"input": "Hi.", "text": {"format": {"type": "json_schema", "schema": SCHEMA}}},
            {"input": "Hi.", "text_format": Form, "text": {"verbosity": "low"}},
            {"messages": HI, "system": "Go.", "output_config": {"format": {"schema": SCHEMA}}},
            {"messages": HI, "system": "Go.", "output_format": Form},
            {"contents": "Hi.", "config": {"response_schema": list[Form]}},
            {"contents": "Hi.", "config": {"response_json_schema": SCHEMA}},
            {"input": "Hi.", "system_instruction": "Go.", "response_format": SCHEMA},
            {"message": "Hi.", "response_format": {"type": "json_object", "schema": SCHEMA}},
            {
                "modelId": "nova",
                "messages": [user([{"text": "Hi."}])],
                "outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": SCHEMA}}}},
            },
        ],
    )
    def test_it_is_counted_once(self, request_):
        estimate = ContextMonitor().estimate(**request_)

        assert 1000 < estimate.tokens < 1500
        assert not estimate.unsized

    def test_one_that_was_measured_adds_no_doubt(self):
        monitor, shape = ContextMonitor(), openai_shape(SCHEMA)
        answer(monitor, HI, 1030, response_format=shape)

        estimate = monitor.estimate(messages=HI, response_format=shape)

        assert (estimate.tokens, estimate.high) == (1030, 1030)

    def test_a_conversation_goes_on_as_it_comes_and_goes(self):
        monitor = ContextMonitor()
        messages = answer(monitor, [user(prose(100))], 104)
        messages = answer(monitor, [*messages, *HI], 1140, response_format=openai_shape(SCHEMA))
        answer(monitor, [*messages, user("More.")], 130)

        assert len(monitor.conversations) == 1
        assert not monitor.compactions

    def test_it_does_not_replace_the_tools_that_a_thread_inherits(self):
        monitor, ask = ContextMonitor(), {"model": "claude-haiku-4-5", "messages": HI}
        tool = {"name": "read", "description": prose(3000), "input_schema": {}}
        reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": ask["model"]}
        reply |= {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn"}
        reply |= {"usage": {"input_tokens": 3400, "output_tokens": 2}}
        monitor.feed(reply, request=ask | {"tools": [tool]})

        estimate = monitor.estimate(
            **ask, thread={"previous_message_id": "msg_1"}, output_format={"schema": SCHEMA}
        )

        assert 4300 < estimate.tokens < 4900
