"""llama.cpp as a peer for a model of the Llama family. Its programs come from conda-forge, and must be on the PATH."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors.torch import load_file
from tokenizers import Tokenizer


def run(program: str, *arguments: Any) -> str:
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def add_tokenizer(writer: Any, checkpoint: Path, config: dict[str, Any]) -> None:
    """Writes a byte-level tokenizer that splits digits apart. `Runner` makes sure that it gives the same tokens."""
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_text(encoding="utf-8"))
    pairs, special = tokenizer["model"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(pairs["vocab"], key=pairs["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in pairs["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def convert(checkpoint: Path, path: Path) -> None:
    """Writes the checkpoint in float32. conda-forge's package has no converter."""
    config = json.loads((checkpoint / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    add_tokenizer(writer, checkpoint, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(checkpoint / "model.safetensors").items():
        values = tensor.float().numpy()
        # transformers turns a head's first half against its second, and llama.cpp turns neighbours.
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            values = values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantized(checkpoint: Path, text: Path, folder: Path, setting: str) -> Path:
    """`setting` is a type, perhaps followed by `--pure`. The importance matrix comes from 16,384 tokens of the text."""
    source, importance = folder / "float.gguf", folder / "importance.gguf"
    path = folder / f"{setting.replace(' --', '_')}.gguf"
    folder.mkdir(exist_ok=True)
    if not importance.exists():
        convert(checkpoint, source)
        run("llama-imatrix", "-m", source, "-f", text, "-o", importance, "--chunks", 32, "--no-ppl")
    kind, *flags = setting.split()
    run("llama-quantize", "--imatrix", importance, *flags, source, path, kind)
    return path


class Runner:
    def __init__(self, path: Path, tokenizer: Tokenizer) -> None:
        self.path, self.tokenizer = path, tokenizer

    def mib(self) -> float:
        """The tokenizer in the file is not counted, since that of an ONNX model is not either."""
        return float(sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(self.path).tensors)) / 2**20

    def logits(self, tokens: Any) -> Any:
        with tempfile.TemporaryDirectory() as scratch:
            results = Path(scratch, "results.gguf")
            text = self.tokenizer.decode(tokens.tolist(), skip_special_tokens=False)
            run("llama-results", "-m", self.path, "-o", results, "-c", 512, "--no-escape", "-p", text)
            found = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(results).tensors}
        if not np.array_equal(found["tokens"], tokens):
            raise ValueError(f"llama.cpp makes other tokens of {text!r}")
        return found["logits"].reshape(len(tokens), -1)

    def seconds(self, tokens: Any, prompt: int) -> tuple[float, float]:
        """Its own benchmark reads random tokens. It gives logits only for a prompt's last token, which saves time."""

        def best(*flags: Any) -> float:
            (result,) = json.loads(run("llama-bench", "-m", self.path, "-t", 1, "-r", 2, "-o", "json", *flags))
            return float(min(result["samples_ns"])) / 1e9

        steps = len(tokens) - prompt
        return best("-p", prompt, "-n", 0), best("-p", 0, "-n", steps, "-d", prompt) / steps
