"""Export stock BERT, ViT and Llama, tiny and with random weights, with both of PyTorch's exporters.

The shape tests read the files that this writes. Needs `pip install torch transformers onnx onnxscript`.
"""

from pathlib import Path

import onnx
import torch
import transformers

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 24}


class FirstOutput(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def models():
    ids = torch.randint(0, 80, (2, 7))
    text = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    bert = transformers.BertConfig(vocab_size=80, max_position_embeddings=32, **SMALL)
    yield "bert", transformers.BertModel(bert), text | {"token_type_ids": torch.zeros_like(ids)}
    vit = transformers.ViTConfig(image_size=16, patch_size=4, **SMALL)
    yield "vit", transformers.ViTForImageClassification(vit), {"pixel_values": torch.rand(2, 3, 16, 16)}
    llama = transformers.LlamaConfig(vocab_size=80, num_key_value_heads=2, use_cache=False, **SMALL)
    yield "llama", transformers.LlamaForCausalLM(llama), text


def drop_source_locations(path):
    """The exporters record the stack of each node, with the paths of the machine that ran them."""
    model = onnx.load(path)
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")  # so that the tests see what inference finds by itself
    onnx.save(model, path)


def main():
    torch.manual_seed(0)
    for name, model, inputs in models():
        axes = {0: "batch"} if name == "vit" else {0: "batch", 1: "tokens"}
        dims = {axis: torch.export.Dim(label) for axis, label in axes.items()}
        for exporter, options in {
            "traced": {"dynamo": False, "opset_version": 17, "dynamic_axes": dict.fromkeys([*inputs, "output"], axes)},
            "dynamo": {"dynamo": True, "opset_version": 18, "dynamic_shapes": (tuple(dims for _ in inputs),)},
        }.items():
            path = Path(__file__).with_name(f"{name}_{exporter}.onnx")
            wrapped = FirstOutput(model, list(inputs)).eval()
            names = {"input_names": list(inputs), "output_names": ["output"]}
            torch.onnx.export(wrapped, tuple(inputs.values()), path, external_data=False, **names, **options)
            drop_source_locations(path)


if __name__ == "__main__":
    main()
