"""Repack Hugging Face's SmolLM2-135M-Instruct (Apache 2.0) as a GGUF file that llama.cpp serves.

llama.cpp's own converter does this for any model, and needs PyTorch. This one needs only
`pip install gguf huggingface_hub`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def convert(target: Path) -> None:
    """Download the model (270 MB) and write it to `target`."""
    *_, weights_file = paths = [Path(hf_hub_download(REPOSITORY, name)) for name in FILES]
    config = json.loads(paths[0].read_bytes())
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, arch="llama")
    describe_shape(writer, config)
    describe_vocabulary(writer, weights_file.parent)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in read_bfloat16(weights_file):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights[rotary_order(len(weights), head_size)]
        precision = np.float32 if weights.ndim == 1 else np.float16
        writer.add_tensor(names.get_name(name, [".weight"]), weights.astype(precision))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def describe_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    adders = {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }
    for key, add in adders.items():
        add(config[key])


def describe_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in control else kinds.NORMAL for each in tokens])
    # The merges, the special tokens and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def read_bfloat16(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """A safetensors file's tensors. A bfloat16 is the upper half of a float32."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            halves = data[start:][slice(*entry["data_offsets"])].view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def rotary_order(rows: int, head_size: int) -> np.ndarray:
    """Transformers pairs a head's row i with row i + size / 2, and llama.cpp pairs neighbours."""
    first_half = np.arange(head_size // 2)
    in_one_head = np.column_stack([first_half, first_half + head_size // 2]).ravel()
    return np.add.outer(np.arange(0, rows, head_size), in_one_head).ravel()
