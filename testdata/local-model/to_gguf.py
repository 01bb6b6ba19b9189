"""Download SmolLM2-135M-Instruct and write it as a Q8_0 GGUF, without torch.

usage: to_gguf.py OUT.gguf
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(REPOSITORY, name)).read_bytes()


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM2-135M-Instruct")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(fetch("tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["id"] for token in tokenizer["added_tokens"]}
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([control if i in special else normal for i in range(len(tokens))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    raw = fetch("model.safetensors")
    (header_length,) = struct.unpack_from("<Q", raw)
    header = json.loads(raw[8 : 8 + header_length])
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, info in header.items():
        target = names.get_name(name, try_suffixes=(".weight",))
        if info["dtype"] != "BF16" or target is None:
            sys.exit(f"unexpected tensor {name}: {info}")
        start, end = info["data_offsets"]
        bits = np.frombuffer(raw, "<u2", (end - start) // 2, 8 + header_length + start)
        tensor = (bits.astype(np.uint32) << 16).view(np.float32).reshape(info["shape"])
        # llama.cpp wants RoPE pairs interleaved, and they come split in halves.
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        if tensor.ndim == 2:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(target, gguf.quants.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(target, tensor)


def main() -> None:
    config = json.loads(fetch("config.json"))
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config)
    add_tensors(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
