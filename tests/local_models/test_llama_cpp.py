"""The real llama-cpp-python, with a tiny random model that makes a token of each byte.

A prompt is its bytes and a start token. A grammar dictates a reply, where its length matters.
"""

import gc
import pickle

import gguf
import numpy as np
import pytest
from llama_cpp import Llama, LlamaGrammar

import ctxwidget

SPECIAL = ["<unk>", "<s>", "</s>"]
TEMPLATE = "{% for m in messages %}{{ m.content }}|{% endfor %}"
# 4 + 7 tokens, since this template adds no start token.
CHAT = [{"role": "system", "content": "abc"}, {"role": "user", "content": "secret"}]
WIDTH = 32


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "gpt-4o"
    writer, random = gguf.GGUFWriter(path, arch="llama"), np.random.default_rng(0)
    writer.add_block_count(1)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    tokens = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256])
    writer.add_add_space_prefix(False)
    writer.add_chat_template(TEMPLATE)
    square = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    shapes = {
        **dict.fromkeys(["token_embd", "output"], (len(tokens), WIDTH)),
        **dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], (WIDTH,)),
        **{f"blk.0.{name}": (WIDTH, WIDTH) for name in square},
    }
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.2, shape).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


def load(weights, n_ctx=256, **options):
    return Llama(weights, n_ctx=n_ctx, n_threads=1, n_threads_batch=1, verbose=False, **options)


@pytest.fixture
def llama(weights):
    return load(weights)


@pytest.fixture
def monitor():
    monitor = ctxwidget.ContextMonitor()
    yield monitor
    assert monitor.faults == 0


def saying(reply):
    return {"grammar": LlamaGrammar.from_string(f'root ::= "{reply}"'), "max_tokens": 20}


def counts(monitor):
    frame = monitor.to_frame()
    return list(zip(frame["input"], frame["output"], strict=True))


def statuses(monitor):
    return list(monitor.to_frame()["status"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("method", ["__call__", "create_completion"])
@pytest.mark.parametrize(
    ("ending", "output"), [({}, 5), ({"max_tokens": 2}, 2), ({"stop": "ll"}, 4)], ids=str
)
def test_a_completion_is_counted_once(llama, monitor, method, stream, ending, output):
    with monitor.watch():
        result = getattr(llama, method)("abc", **saying("hello") | ending, stream=stream)
        if stream:
            list(result)

    assert (counts(monitor), monitor.context.state) == ([(4, output)], "measured")
    assert stream or result["usage"]["total_tokens"] == 4 + output
    assert monitor.notices == ()


def test_each_model_has_the_window_that_it_was_loaded_with_and_no_price(weights, monitor):
    for name, window in (("small", 256), ("large", 512)):
        with monitor.watch(), monitor.conversation(name):
            load(weights, window)("abc", **saying("hi"))

    contexts = [each.context for each in monitor.conversations.values()]
    assert [(each.model, each.capacity, each.capacity_is_guess) for each in contexts] == [
        ("gpt-4o", 256, False),
        ("gpt-4o", 512, False),
    ]
    assert (monitor.billed.total, monitor.billed.cost) == (12, None)


@pytest.mark.parametrize("stream", [False, True])
def test_chats_give_conversations_and_a_breakdown(llama, monitor, stream):
    more = [{"role": "assistant", "content": "hi"}, {"role": "user", "content": "on"}]
    with monitor.watch():
        for chat in (CHAT, [{"role": "user", "content": "x"}], CHAT + more):
            list(llama.create_chat_completion(chat, **saying("hi"), stream=stream))

    assert counts(monitor) == [(11, 2), (2, 2), (17, 2)]
    assert (len(monitor.conversations), monitor.context.tokens) == (2, 19)
    assert set(monitor.largest()["kind"]) >= {"system", "user", "assistant"}
    assert b"secret" not in pickle.dumps(monitor)


def test_a_forced_tool_call_is_one_request_with_its_tools(weights, monitor):
    llama = load(weights, 2048, chat_format="chatml-function-calling")
    tool = {"type": "function", "function": {"name": "read", "parameters": {"enum": [1]}}}
    with monitor.watch():
        result = llama.create_chat_completion(CHAT, tools=[tool], tool_choice=tool, max_tokens=3)

    usage = result["usage"]
    assert counts(monitor) == [(usage["prompt_tokens"], usage["completion_tokens"])]
    assert "read" in set(monitor.largest()["tool"])


def test_outputs_are_unchanged(weights, monitor):
    def run():
        llama = load(weights)
        whole = llama("abc", max_tokens=9, seed=1, logit_bias={2: -99})["choices"]
        chunks = llama.create_chat_completion(CHAT, max_tokens=9, seed=2, stream=True)
        return whole, [chunk["choices"] for chunk in chunks], llama.n_tokens

    with monitor.watch():
        watched = run()

    assert watched == run()
    assert monitor.billed.input == 15


def test_a_method_that_was_saved_before_the_block_is_seen(llama, monitor):
    complete, chat = llama.create_completion, llama.create_chat_completion
    with monitor.watch():
        complete("abc", **saying("hi"))
        chat(CHAT, **saying("hi"))

    assert counts(monitor) == [(4, 2), (11, 2)]


def test_a_response_that_is_also_fed_counts_once(llama, monitor):
    with monitor.watch():
        monitor.feed(llama.create_chat_completion(CHAT, **saying("hi")))

    assert counts(monitor) == [(11, 2)]


def test_a_stream_that_is_read_after_its_block_keeps_its_label(llama, monitor):
    with monitor.watch(), monitor.conversation("late"):
        stream = llama("abc", **saying("hello"), stream=True)
    assert counts(monitor) == []
    list(stream)

    assert (counts(monitor), monitor.main) == ([(4, 5)], "late")


def test_a_stream_that_is_left_is_cancelled_until_it_is_read_on(llama, monitor):
    with monitor.watch():
        stream = llama("abc", **saying("hello"), stream=True)
        next(stream)
        assert (monitor.context.state, monitor.context.tokens) == ("updating", 4)
    assert (counts(monitor), statuses(monitor), monitor.notices) == ([(4, 1)], ["cancelled"], ())
    list(stream)

    assert (counts(monitor), statuses(monitor)) == ([(4, 5)], ["completed"])


def test_a_stream_that_is_dropped_is_billed_what_it_wrote(llama, monitor):
    with monitor.watch():
        stream = llama("abc", **saying("hello"), stream=True)
        next(stream), next(stream)
        del stream
        gc.collect()

        assert (counts(monitor), statuses(monitor)) == ([(4, 2)], ["cancelled"])


def test_a_stream_may_outlive_its_model(llama, monitor):
    with monitor.watch():
        stream = llama("abc", **saying("hello"), stream=True)
        next(stream)
        llama.close()

    assert counts(monitor) == [(4, 1)]


def test_ctrl_c_is_billed_what_was_written(llama, monitor):
    def interrupt(so_far, scores):
        if len(so_far) == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), monitor.watch():
        llama("abc", **saying("hello"), stopping_criteria=interrupt)

    assert (counts(monitor), statuses(monitor)) == ([(4, 2)], ["cancelled"])


def test_a_prompt_over_the_window_is_shown_and_not_billed(llama, monitor):
    with monitor.watch(), pytest.raises(ValueError, match="exceed context window"):
        llama("a" * 319)

    assert (monitor.context.fraction, monitor.context.state) == (1.25, "stale")
    assert (monitor.billed.total or 0, monitor.notices) == (0, ())


def test_the_low_level_generator_is_counted(llama, monitor):
    with monitor.watch():
        tokens = llama.generate([1, 100, 101], grammar=saying("hello")["grammar"])
        next(tokens), next(tokens), next(tokens)
        tokens.close()
        # The model holds the 3 that it was given, and 2 of the 3 that it wrote.
        next(llama.generate([104], reset=False, grammar=saying("hello")["grammar"]))

    assert (counts(monitor), statuses(monitor)) == ([(3, 3), (6, 1)], ["completed"] * 2)
    assert monitor.notices == ()


def test_sampling_by_hand_is_a_gap(llama, monitor):
    with monitor.watch():
        llama.eval([1, 100])
        llama.sample()

    assert [notice.kind for notice in monitor.notices] == ["uncounted_generation"]
    assert not monitor.billed.is_complete


@pytest.mark.parametrize("stream", [False, True])
def test_a_limit_holds_back_the_next_call(llama, monitor, stream):
    def run():
        for prompt in ("abc", "a much longer prompt"):
            list(llama(prompt, **saying("hi"), stream=stream))

    with pytest.raises(ctxwidget.LimitReached), monitor.watch(max_requests=1):
        run()

    assert (counts(monitor), llama.n_tokens) == ([(4, 2)], 6)


def test_tools_that_the_template_ignores_are_no_part_of_the_prompt(llama, monitor):
    tool = {"type": "function", "function": {"name": "search", "description": "Look it up. " * 50}}
    with monitor.watch():
        llama.create_chat_completion(CHAT, tools=[tool], max_tokens=1)
    assert set(monitor.largest()["kind"]) >= {"system", "user"}
    assert "tools" not in set(monitor.largest()["kind"])
