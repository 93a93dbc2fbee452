"""A SmolLM model in safetensors becomes one quantised GGUF file."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from safetensors import safe_open

from chatbot.errors import ChatbotError

Q4, Q8 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0
NARROW = 2_048  # with a smaller hidden size, 4 bits turn right answers into nonsense
# For each architecture: llama.cpp's name for its way of splitting words, and the steps of that.
FAMILIES = {
    "llama": ("smollm", ["Digits", "ByteLevel"]),
    "smollm3": ("smaug-bpe", ["Split", "ByteLevel"]),
}


def check_convertible(folder: Path, name: str) -> None:
    """Refuse from the small files alone, before the weights are downloaded."""
    with suppress(OSError, KeyError, TypeError):
        config, tokenizer = _json(folder / "config.json"), _json(folder / "tokenizer.json")
        steps = [step["type"] for step in tokenizer["pre_tokenizer"]["pretokenizers"]]
        if steps == FAMILIES[config["model_type"]][1] and not config.get("rope_scaling"):
            return
    raise ChatbotError(
        f"{name} has no GGUF file, and only SmolLM models can be converted. "
        "Name a repository that has one, or use local:FILE.gguf."
    )


def convert(folder: Path, target: Path, progress: Callable[[str], None]) -> None:
    config = _json(folder / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"], use_temp_file=True)
    narrow = config["hidden_size"] < NARROW
    writer.add_file_type(gguf.LlamaFileType["MOSTLY_Q8_0" if narrow else "MOSTLY_Q4_0"])
    _describe_model(writer, config)
    _describe_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    files: dict[str, Path] = {}
    for file in sorted(folder.glob("model*.safetensors")):
        with safe_open(file, "numpy") as weights:
            files |= dict.fromkeys(weights.keys(), file)
    for done, (key, file) in enumerate(files.items()):
        progress(f"converting the model: {done / len(files):.0%}")
        # Opened anew for each tensor, so that the mapped file does not pile up in memory.
        with safe_open(file, "numpy") as weights:
            tensor = weights.get_tensor(key).astype(np.float32)
        name = str(names.get_name(key, try_suffixes=(".weight",)))
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs; the source rotates the two halves of a head.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            kind = Q4 if name.startswith("blk.") and not narrow else Q8
            writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    added = {token["content"]: gguf.TokenType.USER_DEFINED for token in tokenizer["added_tokens"]}
    kinds = added | dict.fromkeys(special, gguf.TokenType.CONTROL)
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(FAMILIES[config["model_type"]][0])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = _json(folder / "tokenizer_config.json").get("chat_template")
    writer.add_chat_template(template or (folder / "chat_template.jinja").read_text("utf-8"))


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
