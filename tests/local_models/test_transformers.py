"""The real transformers, with tiny random models and a tokenizer that makes a token of each word.

Where a reply's length matters the reply is dictated, so every expected count is one of words.
"""

import pickle
import subprocess
import sys
import threading

import peft
import pytest
import tokenizers
import torch
import transformers as hf
from PIL import Image

import ctxwidget
from ctxwidget.capture.taps import chat_templates
from ctxwidget.capture.taps import transformers as tap

WORDS = "<pad> <s> </s> <unk> system user assistant tool a b c d e f g h secret".split()  # noqa: SIM905
PAD, BOS, EOS = 0, 1, 2
TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {{ m.content }} </s> {% endfor %}"
    "{% if add_generation_prompt %}assistant{% endif %}"
)
# 4 + 5 tokens, and 1 that opens the reply.
CHAT = [{"role": "system", "content": "a b"}, {"role": "user", "content": "c d secret"}]
SHAPE = {
    "vocab_size": len(WORDS), "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1,
    "num_attention_heads": 2, "max_position_embeddings": 64,
    "pad_token_id": PAD, "bos_token_id": BOS, "eos_token_id": EOS,
}  # fmt: skip
FOUR_MORE = {"max_new_tokens": 4, "min_new_tokens": 4}


def llama(kind=hf.LlamaForCausalLM, **changes):
    torch.manual_seed(0)
    return kind(hf.LlamaConfig(**SHAPE | changes)).eval()


@pytest.fixture
def model():
    return llama()


@pytest.fixture
def tokenizer():
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", padding_side="left",
        chat_template=TEMPLATE, model_input_names=["input_ids", "attention_mask"],
    )  # fmt: skip


@pytest.fixture
def monitor():
    monitor = ctxwidget.ContextMonitor()
    yield monitor
    assert monitor.faults == 0


def ids(text):
    return torch.tensor([[WORDS.index(word) for word in text.split()]])


def saying(*replies):
    """Arguments that make each row write its reply, and "h" from there on."""
    script, start = [ids(reply)[0].tolist() for reply in replies], []

    def dictate(so_far, scores):
        start.append(so_far.shape[1])
        step, scores = so_far.shape[1] - start[0], scores - 100
        for row in range(len(scores)):
            reply = script[row * len(script) // len(scores)]
            scores[row, reply[step] if step < len(reply) else WORDS.index("h")] = 0
        return scores

    return {"logits_processor": hf.LogitsProcessorList([dictate]), "max_new_tokens": 6}


def stop_at(word):
    return hf.StoppingCriteriaList([lambda so_far, scores: so_far[:, -1] == WORDS.index(word)])


def counts(monitor):
    frame = monitor.to_frame()
    return list(zip(frame["input"], frame["output"], strict=True))


def kinds(monitor):
    return [notice.kind for notice in monitor.notices]


# Counts


def test_a_call_is_measured_against_the_models_own_window(model, monitor):
    with monitor.watch():
        model.generate(ids("a b c"), **FOUR_MORE)

    context = monitor.context
    assert (context.prompt, context.tokens, context.state) == (3, 7, "measured")
    assert (context.capacity, context.capacity_is_guess) == (64, False)
    assert (context.model, monitor.notices) == ("LlamaForCausalLM", ())


def test_a_catalogues_name_brings_neither_its_price_nor_its_window(model, monitor):
    model.config.name_or_path = "gpt-4o"
    with monitor.watch():
        model.generate(ids("a b c"), **FOUR_MORE)

    assert (monitor.billed.total, monitor.billed.cost, monitor.context.capacity) == (7, None, 64)


def test_a_model_from_a_folder_is_named_without_its_path(model, monitor, tmp_path):
    model.save_pretrained(tmp_path / "tuned")
    with monitor.watch():
        hf.AutoModelForCausalLM.from_pretrained(tmp_path / "tuned").generate(ids("a"), **FOUR_MORE)

    assert monitor.context.model == "tuned"


def test_yarn_stretches_the_window(monitor):
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
    with monitor.watch():
        llama(rope_parameters={**rope, "rope_theta": 1e4}).generate(ids("a"), **FOUR_MORE)

    assert monitor.context.capacity == 256


def test_a_model_with_no_window_has_no_capacity(monitor):
    config = hf.MambaConfig(vocab_size=len(WORDS), hidden_size=8, num_hidden_layers=1)
    with monitor.watch():
        hf.MambaForCausalLM(config).generate(ids("a b"), **FOUR_MORE)

    assert (monitor.context.tokens, monitor.context.capacity) == (6, None)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("pad", ["<pad>", "</s>"])
def test_each_row_is_a_request_without_its_padding(model, tokenizer, monitor, side, pad):
    tokenizer.pad_token, tokenizer.padding_side = pad, side
    batch = tokenizer(["a", "a </s> c d", "a b"], padding=True, return_tensors="pt")
    replies = saying("e </s>", "e <pad> f </s>", "e")
    with monitor.watch():
        model.generate(**batch, **replies, pad_token_id=tokenizer.pad_token_id)

    assert counts(monitor) == [(1, 2), (4, 4), (2, 6)]
    assert (monitor.billed.total, monitor.notices) == (19, ())


def test_padding_is_left_out_where_generate_infers_the_mask(model, monitor):
    with monitor.watch():
        model.generate(torch.cat([ids("<pad> <pad> a"), ids("a b c")]), **FOUR_MORE)

    assert counts(monitor) == [(1, 4), (3, 4)]


@pytest.mark.parametrize("beams", [1, 2])
def test_a_row_that_a_criterion_stops_ends_there(model, monitor, beams):
    with monitor.watch():
        model.generate(
            torch.cat([ids("a b"), ids("c d")]), **saying("e g", "e f f </s>"),
            stopping_criteria=stop_at("g"), pad_token_id=EOS, num_beams=beams,
        )  # fmt: skip

    assert counts(monitor) == [(2, 2), (2, 4)]


def test_with_no_end_token_a_stopped_row_writes_on(monitor):
    with monitor.watch():
        result = llama(eos_token_id=None).generate(
            torch.cat([ids("a"), ids("c")]), **saying("g", "e f g"), stopping_criteria=stop_at("g")
        )

    assert result[0].tolist() == ids("a g h h")[0].tolist()
    assert counts(monitor) == [(1, 3), (1, 3)]


def test_each_sampled_sequence_is_a_request(model, monitor):
    replies = saying("</s>", "e </s>", "e f </s>")
    with monitor.watch():
        model.generate(ids("a b"), **replies, do_sample=True, num_return_sequences=3)

    assert counts(monitor) == [(2, 1), (2, 2), (2, 3)]


def test_only_the_beams_that_are_returned_count(model, tokenizer, monitor):
    batch = tokenizer(["a", "a b c"], padding=True, return_tensors="pt")
    with monitor.watch():
        model.generate(
            **batch, **FOUR_MORE, num_beams=3, num_return_sequences=2, return_dict_in_generate=True
        )

    assert counts(monitor) == [(1, 4), (1, 4), (3, 4), (3, 4)]


def test_embeddings_are_counted_as_tokens(model, tokenizer, monitor):
    batch = tokenizer(["a", "a b c"], padding=True, return_tensors="pt")
    embeds = model.get_input_embeddings()(batch["input_ids"])
    with monitor.watch():
        model.generate(inputs_embeds=embeds, attention_mask=batch["attention_mask"], **FOUR_MORE)
        model.generate(inputs_embeds=embeds[1:], **FOUR_MORE)

    assert counts(monitor) == [(1, 4), (3, 4), (3, 4)]


@pytest.mark.parametrize("is_whole", [True, False], ids=["all ids", "new ids"])
def test_what_the_callers_cache_holds_is_a_cache_read(model, monitor, is_whole):
    cache = hf.DynamicCache()
    first = model.generate(ids("a b c"), past_key_values=cache, **FOUR_MORE)
    whole = torch.cat([first, ids("d e")], dim=1)
    with monitor.watch():
        model.generate(
            whole if is_whole else whole[:, 6:], attention_mask=torch.ones_like(whole),
            past_key_values=cache, **FOUR_MORE,
        )  # fmt: skip

    # The last token that was written has not been read yet.
    assert (monitor.billed.cache_read, monitor.billed.input, monitor.context.tokens) == (6, 3, 13)


def test_an_encoder_decoder_counts_no_start_token(tokenizer, monitor):
    config = hf.BartConfig(
        vocab_size=len(WORDS), d_model=16, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=8,
        decoder_ffn_dim=8, max_position_embeddings=32, pad_token_id=PAD, forced_eos_token_id=None,
    )  # fmt: skip
    model = hf.BartForConditionalGeneration(config).eval()
    batch = tokenizer(["a", "a b c"], padding=True, return_tensors="pt")
    with monitor.watch():
        model.generate(**batch, **saying("e </s>", "e f g </s>"))
        model.generate(ids("a b c"), decoder_input_ids=ids("d e"), **saying("</s>"))

    assert counts(monitor) == [(1, 2), (3, 4), (5, 1)]
    assert monitor.context.capacity == 32


@pytest.mark.parametrize("helper", ["assistant_model", "prompt_lookup_num_tokens"])
def test_assisted_generation_is_one_request(model, monitor, helper):
    given = llama(hidden_size=8) if helper == "assistant_model" else 2
    with monitor.watch():
        model.generate(ids("a b a b a"), **{helper: given}, max_new_tokens=9, eos_token_id=None)

    assert (counts(monitor), monitor.notices) == ([(5, 9)], ())


@pytest.mark.parametrize(
    "options",
    [{}, {"do_sample": True}, {"num_beams": 3}, {"cache_implementation": "static"}],
    ids=str,
)
def test_outputs_are_unchanged(model, tokenizer, monitor, options):
    def run():
        torch.manual_seed(1)
        batch = tokenizer(["a", "a b c"], padding=True, return_tensors="pt")
        result = model.generate(
            **batch, **options, max_new_tokens=8, return_dict_in_generate=True, output_scores=True
        )
        return type(result), result.sequences.tolist(), torch.stack(result.scores).tolist()

    with monitor.watch():
        watched = run()

    assert watched == run()
    assert monitor.billed.input == 4


# Ways of calling


def test_the_counts_are_in_when_a_streamers_reader_has_read_it(model, tokenizer, monitor):
    has_looked = threading.Event()

    class Lingering(hf.TextIteratorStreamer):
        def end(self):
            super().end()
            has_looked.wait(30)

    streamer = Lingering(tokenizer, skip_prompt=True, timeout=30)
    options = {"inputs": ids("a b"), "streamer": streamer, **saying("e f </s>")}
    with monitor.watch(), monitor.conversation("chat"):
        thread = threading.Thread(target=model.generate, kwargs=options)
        thread.start()
        text, context = "".join(streamer), monitor.context
    has_looked.set()
    thread.join()

    assert (text, context.tokens, context.state) == ("e f </s>", 5, "measured")
    assert (counts(monitor), monitor.main) == ([(2, 3)], "chat")


def test_a_method_that_was_saved_before_the_block_is_seen(model, monitor):
    generate = model.generate
    with monitor.watch():
        generate(ids("a b"), **FOUR_MORE)
        saved_inside = model.generate
    saved_inside(ids("a"), **FOUR_MORE)

    assert counts(monitor) == [(2, 4)]


def test_an_override_and_a_peft_wrapper_count_once(monitor):
    class Prefixing(hf.LlamaForCausalLM):
        def generate(self, inputs, **options):
            return super().generate(torch.cat([ids("<s>"), inputs], dim=1), **options)[:, -1]

    adapted = peft.get_peft_model(llama(), peft.LoraConfig(task_type="CAUSAL_LM"))
    with monitor.watch():
        llama(Prefixing).generate(ids("a b"), **FOUR_MORE)
        adapted.generate(input_ids=ids("a b"), **FOUR_MORE)

    assert (counts(monitor), monitor.notices) == ([(3, 4), (2, 4)], ())


def test_each_of_two_monitors_counts_once_however_its_blocks_nest(model, monitor):
    other = ctxwidget.ContextMonitor()
    with monitor.watch(), other.watch(), monitor.watch():
        model.generate(ids("a b"), **FOUR_MORE)

    assert counts(monitor) == counts(other) == [(2, 4)]


def test_a_call_is_no_repeat_of_a_fed_one_with_its_counts(model, monitor):
    monitor.feed({"done": True, "prompt_eval_count": 2, "eval_count": 4})
    with monitor.watch():
        model.generate(ids("a b"), **FOUR_MORE)

    assert monitor.billed.total == 12


def test_the_classes_are_left_as_they_were(monitor):
    class Own(hf.LlamaForCausalLM):
        def generate(self):
            pass

    classes = (hf.GenerationMixin, hf.PreTrainedTokenizerBase, Own)
    before = [dict(vars(each)) for each in classes]
    with monitor.watch():
        assert vars(Own)["generate"] is not before[2]["generate"]

    assert [dict(vars(each)) for each in classes] == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    [
        "monitor = ctxwidget.ContextMonitor(); block = monitor.watch(); block.__enter__()",
        "%load_ext ctxwidget\nmonitor = %ctxwidget monitor",
    ],
    ids=["watch", "extension"],
)
def test_a_library_that_is_imported_while_watching_is_seen(start):
    cells = [
        f"import ctxwidget, sys\n{start}",
        "assert not {'torch', 'transformers', 'llama_cpp'} & sys.modules.keys()",
        "import torch, transformers as hf\n"
        f"model = hf.LlamaForCausalLM(hf.LlamaConfig(**{SHAPE}))\n"
        f"model.generate(torch.tensor([[8, 9]]), **{FOUR_MORE})",
        "assert (monitor.context.tokens, monitor.notices) == (6, ()), monitor",
    ]
    session = (
        "from IPython.core.interactiveshell import InteractiveShell as Shell\n"
        f"for cell in {cells}: Shell.instance().run_cell(cell).raise_error()"
    )
    subprocess.run([sys.executable, "-c", session], check=True, timeout=200)


# Chats


def templated(tokenizer, chat, way):
    options = {"add_generation_prompt": True}
    if way == "ids":
        return tokenizer.apply_chat_template(chat, **options, return_tensors="pt")["input_ids"]
    if way == "list":
        return torch.tensor([tokenizer.apply_chat_template(chat, **options, return_dict=False)])
    text = tokenizer.apply_chat_template(conversation=chat, **options, tokenize=False)
    if way == "encode":
        return tokenizer.encode(text, return_tensors="pt")
    return tokenizer([text], return_tensors="pt")["input_ids"]


def parts(monitor):
    return {kind for kind, tokens in monitor.breakdown()[["kind", "tokens"]].values if tokens}


@pytest.mark.parametrize("way", ["ids", "list", "text", "encode"])
def test_a_chat_template_gives_a_breakdown(model, tokenizer, monitor, way):
    with monitor.watch():
        model.generate(templated(tokenizer, CHAT, way), **FOUR_MORE)

    assert parts(monitor) >= {"system", "user"}
    assert (counts(monitor), monitor.notices) == ([(10, 4)], ())


@pytest.mark.parametrize("has_tools", [True, False], ids=["read", "ignored by the template"])
def test_tools_and_their_results_are_named(has_tools, model, tokenizer, monitor):
    tokenizer.chat_template = "{{ tools | tojson }}" * has_tools + TEMPLATE

    def read(path: str):
        """Read a file.

        Args:
            path: Where it is.
        """

    call = {"type": "function", "function": {"name": "read", "arguments": {"path": "a"}}}
    chat = [
        *CHAT,
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "name": "read", "content": "a b c d e f g h " * 4},
    ]
    with monitor.watch():
        inputs = tokenizer.apply_chat_template(chat, [read], return_tensors="pt")
        model.generate(**inputs, **FOUR_MORE)

    items = monitor.largest().dropna(subset="tool")
    kinds = ["tool_call", "tool_result", "tools"] if has_tools else ["tool_call", "tool_result"]
    assert sorted(items[items["tool"] == "read"]["kind"]) == kinds


def test_a_processors_picture_counts_as_its_tokens(tokenizer, monitor):
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    sight = hf.CLIPVisionConfig(
        hidden_size=8, intermediate_size=8, num_hidden_layers=2, num_attention_heads=1,
        image_size=8, patch_size=4,
    )  # fmt: skip
    text = hf.LlamaConfig(**SHAPE | {"vocab_size": len(WORDS) + 1})
    config = hf.LlavaConfig(vision_config=sight, text_config=text, image_token_index=len(WORDS))
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size=8), tokenizer, patch_size=4,
        chat_template="{% for p in messages[0].content %}{{ p.text or '<image>' }}{% endfor %}",
    )  # fmt: skip
    content = [
        {"type": "image", "image": Image.new("RGB", (8, 8))},
        {"type": "text", "text": "a b"},
    ]
    with monitor.watch():
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}], tokenize=True, return_dict=True,
            return_tensors="pt",
        )  # fmt: skip
        hf.LlavaForConditionalGeneration(config).generate(**inputs, **FOUR_MORE)

    # The picture is four patches.
    assert (counts(monitor), monitor.context.capacity) == ([(6, 4)], 64)
    assert "user" in parts(monitor)


def test_a_pipelines_batched_chats_are_conversations(model, tokenizer, monitor):
    pipeline = hf.pipeline("text-generation", model, tokenizer=tokenizer, batch_size=2)
    chats = [CHAT, [{"role": "user", "content": "g"}]]
    with monitor.watch():
        for _ in range(2):
            answers = pipeline(chats, **saying("e f </s>"))
            more = {"role": "user", "content": "h"}
            chats = [[*answer[0]["generated_text"], more] for answer in answers]

    # A step adds "assistant e f </s>" and "user h </s>".
    assert counts(monitor) == [(10, 3), (4, 3), (17, 3), (11, 3)]
    assert sorted(each.context.tokens for each in monitor.conversations.values()) == [14, 20]
    assert monitor.notices == ()


def test_a_bare_prompt_takes_the_gauge_only_in_a_block_of_its_own(model, tokenizer, monitor):
    with monitor.watch():
        model.generate(templated(tokenizer, CHAT, "ids"), **FOUR_MORE)
        model.generate(ids("a"), **FOUR_MORE)
    beside_chat = monitor.context.tokens
    with monitor.watch():
        model.generate(ids("a b"), **FOUR_MORE)

    assert (beside_chat, monitor.context.tokens) == (14, 6)


def test_no_text_is_kept_and_the_figures_are(model, tokenizer, monitor, tmp_path):
    with monitor.watch():
        model.generate(templated(tokenizer, CHAT, "text"), **FOUR_MORE)
        assert chat_templates._waiting.chats
    monitor.save(tmp_path / "run.jsonl")
    loaded = ctxwidget.load(tmp_path / "run.jsonl")

    assert not chat_templates._waiting.chats
    assert b"secret" not in pickle.dumps(monitor)
    assert (loaded.context.tokens, loaded.context.capacity, loaded.billed.cost) == (14, 64, None)
    assert loaded.breakdown().equals(monitor.breakdown())


def test_chats_that_are_never_run_do_not_pile_up(tokenizer, monitor):
    with monitor.watch():
        for number in range(20):
            chat = [{"role": "user", "content": f"{number}" + "a" * 2**20}]
            tokenizer.apply_chat_template(chat, tokenize=False)

        assert len(chat_templates._waiting.chats) == 15


# What goes wrong, and what is not counted


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, "cancelled"), (RuntimeError, "failed")]
)
def test_a_call_that_breaks_off_is_billed_what_it_wrote(model, monitor, error, status):
    def break_off(so_far, scores):
        if so_far.shape[1] == 5:
            raise error
        return scores

    with pytest.raises(error), monitor.watch():
        model.generate(ids("a b"), logits_processor=[break_off], **FOUR_MORE)

    assert (counts(monitor), list(monitor.to_frame()["status"])) == ([(2, 3)], [status])
    assert (monitor.context.state, monitor.notices) == ("stale", ())


def test_a_prompt_over_the_window_shows_whether_or_not_the_model_takes_it(model, monitor):
    config = hf.GPT2Config(vocab_size=len(WORDS), n_embd=8, n_layer=1, n_head=1, n_positions=40)
    with monitor.watch():
        with pytest.raises(IndexError):
            hf.GPT2LMHeadModel(config).generate(ids("a " * 60), **FOUR_MORE)
        assert (monitor.context.fraction, monitor.context.state) == (1.5, "stale")
        assert not monitor.billed.total
        model.generate(ids("a " * 76), **FOUR_MORE)

    assert (monitor.context.fraction, monitor.context.state) == (1.25, "measured")


def test_arguments_that_generate_refuses_leave_no_trace(model, monitor):
    with monitor.watch(), pytest.raises(ValueError, match="nonsense"):
        model.generate(ids("a"), nonsense=1)

    assert (counts(monitor), monitor.notices) == ([], ())


def test_a_custom_decoding_method_is_a_gap(model, monitor):
    with monitor.watch():
        model.generate(ids("a"), custom_generate=lambda model, so_far, **_: so_far, **FOUR_MORE)

    (notice,) = monitor.notices
    assert "LlamaForCausalLM.generate" in notice.message
    assert "monitor.record()" in notice.message
    assert not monitor.billed.is_complete


def test_an_override_with_a_loop_of_its_own_is_a_gap(monitor):
    def own_kind():
        class Own(hf.LlamaForCausalLM):
            def generate(self, inputs):
                return self(inputs).logits.argmax(-1)

        return Own

    defined_before = own_kind()
    with monitor.watch():
        llama(defined_before).generate(ids("a"))
        llama(own_kind()).generate(ids("a"))

    assert [(each.kind, each.count) for each in monitor.notices] == [("uncounted_generation", 2)]


def test_speech_is_a_gap(monitor):
    config = hf.WhisperConfig(
        vocab_size=len(WORDS), d_model=12, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=8,
        decoder_ffn_dim=8, num_mel_bins=4, max_source_positions=5, begin_suppress_tokens=None,
        pad_token_id=PAD, bos_token_id=BOS, eos_token_id=EOS, decoder_start_token_id=BOS,
    )  # fmt: skip
    with monitor.watch():
        hf.WhisperForConditionalGeneration(config).generate(torch.zeros(1, 4, 10), **FOUR_MORE)

    assert (counts(monitor), kinds(monitor)) == ([], ["uncounted_generation"])


def test_continuous_batching_is_a_gap(model, monitor):
    sizes = hf.ContinuousBatchingConfig(num_blocks=4, max_batch_tokens=16)
    with monitor.watch():
        model.generate_batch([[8, 9]], hf.GenerationConfig(max_new_tokens=2), sizes)

    assert kinds(monitor) == ["uncounted_generation"]


def test_a_thread_from_before_the_block_is_a_gap(model, monitor):
    is_open = threading.Event()
    thread = threading.Thread(target=lambda: is_open.wait() and model.generate(ids("a")))
    thread.start()
    with monitor.watch():
        is_open.set()
        thread.join()

    assert (counts(monitor), kinds(monitor)) == ([], ["unwatched_call"])


def test_a_fault_of_ours_is_a_notice_and_the_model_still_runs(model, monkeypatch):
    monkeypatch.setattr(tap, "_window_of", lambda config: 1 / 0)
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        result = model.generate(ids("a"), **FOUR_MORE)

    assert (result.shape, kinds(monitor)) == ((1, 5), ["fault"])


# Limits


def test_a_limit_holds_back_the_next_call_and_a_batch_that_would_pass_it(model, monitor):
    passes = []
    model.register_forward_hook(lambda *_: passes.append(1))

    def run():
        model.generate(ids("a"), **FOUR_MORE)
        model.generate(torch.cat([ids("a"), ids("b")]), **FOUR_MORE)

    with pytest.raises(ctxwidget.LimitReached), monitor.watch(max_requests=2):
        run()

    assert (counts(monitor), len(passes)) == ([(1, 4)], 4)


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_call_that_is_held_back_ends_its_stream(model, tokenizer, monitor, is_saved):
    streamer = hf.TextIteratorStreamer(tokenizer, skip_prompt=True, timeout=5)
    saved = model.generate

    def run():
        model.generate(ids("a"), **FOUR_MORE)
        (saved if is_saved else model.generate)(ids("a"), streamer=streamer, **FOUR_MORE)

    with pytest.raises(ctxwidget.LimitReached), monitor.watch(max_billed=5):
        run()

    assert ("".join(streamer), counts(monitor)) == ("", [(1, 4)])
