"""The benchmark's models: how each is exported, what it is fed, and how it is scored."""

from __future__ import annotations

import csv
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from peers import Feed, Samples
from PIL import Image

Array = Any
WINDOW = 256  # tokens
CALIBRATION_WINDOWS = 32
EVALUATION_WINDOWS = 96
CALIBRATION_SENTENCES = 256


@dataclass
class Scores:
    measure: float
    decisions: Array  # what a user would act on, to be held against the float model's
    outputs: Array  # all of them, or an even share where they are many


@dataclass
class Case:
    measure: str
    export: Callable[[Path], None]
    calibration: Samples
    score: Callable[[Callable[[Feed], Array]], Scores]
    is_transformer: bool = False
    own_data: tuple[str, ...] = ()  # flags with which `quantize` reads the same samples by itself


def export(module: Any, example: Feed, open_axes: dict[int, str], path: Path) -> None:
    import torch

    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *inputs: Any) -> Any:
            result = self.model(**dict(zip(example, inputs, strict=True)))
            return result if isinstance(result, torch.Tensor) else result[0]

    torch.onnx.export(
        FirstOutput().eval(),
        tuple(torch.from_numpy(value) for value in example.values()),
        path,
        input_names=list(example),
        output_names=["logits"],
        dynamic_axes=dict.fromkeys(example, open_axes),
        opset_version=17,
        dynamo=False,
    )


def classified(logits: list[Array], labels: list[int]) -> Scores:
    table = np.stack([row.ravel() for row in logits]).astype(np.float32)
    return Scores(100 * float(np.mean(table.argmax(1) == labels)), table.argmax(1), table)


def photos(data: Path, part: str) -> list[tuple[Path, int]]:
    with (data / "imagenet/labels.csv").open() as file:
        rows = sorted((row["file"], int(row["label"])) for row in csv.DictReader(file))
    return [(data / "imagenet" / name, label) for name, label in rows if name.startswith(part)]


def image_case(data: Path, write: Callable[[Path], None], feed: Callable[[Any], Feed]) -> Case:
    def feeds(part: str) -> Iterator[Feed]:
        return (feed(Image.open(file).convert("RGB")) for file, _ in photos(data, part))

    labels = [label for _, label in photos(data, "evaluation")]
    return Case(
        "top-1",
        write,
        lambda: feeds("calibration"),
        lambda run: classified([run(sample) for sample in feeds("evaluation")], labels),
    )


def timm_classifier(data: Path, name: str) -> Case:
    import timm

    model = timm.create_model(f"hf_hub:{name}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    example = {"x": np.zeros((1, 3, 224, 224), np.float32)}
    return image_case(
        data,
        lambda path: export(model, example, {0: "batch"}, path),
        lambda image: {"x": transform(image)[None].numpy()},
    )


def hub_classifier(data: Path, name: str) -> Case:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    processor = AutoImageProcessor.from_pretrained(name)
    example = {"pixel_values": np.zeros((1, 3, 224, 224), np.float32)}
    case = image_case(
        data,
        lambda path: export(AutoModelForImageClassification.from_pretrained(name), example, {0: "batch"}, path),
        lambda image: {"pixel_values": processor(image, return_tensors="pt")["pixel_values"].numpy()},
    )
    case.is_transformer = "vit" in name
    return case


def squeezenet(data: Path) -> Case:
    def feed(image: Any) -> Feed:
        side = min(image.size)
        left, top = (image.width - side) / 2, (image.height - side) / 2
        pixels = np.asarray(image.resize((224, 224), Image.BILINEAR, (left, top, left + side, top + side)))
        return {"data_0": (pixels[..., ::-1] - np.array([104, 117, 123])).transpose(2, 0, 1)[None].astype(np.float16)}

    def copy(path: Path) -> None:
        shutil.copyfile(data / "zoo/squeezenet_fp16/model.onnx", path)

    case = image_case(data, copy, feed)
    flags = "--bgr --scale 1 --mean 104,117,123 --resize crop"
    case.own_data = ("--data", str(data / "imagenet/calibration"), *flags.split())
    return case


def table(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()[1:]]


def encoder(name: str, inputs: tuple[str, ...]) -> Callable[[str], Feed]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)

    def encode(text: str) -> Feed:
        encoded = tokenizer(text, return_tensors="np", return_token_type_ids=True)
        return {key: encoded[key].astype(np.int64) for key in inputs}

    return encode


def sentences(data: Path, encode: Callable[[str], Feed]) -> Iterator[Feed]:
    return (encode(row[0]) for row in table(data / "sst2/calibration.tsv")[:CALIBRATION_SENTENCES])


def sentiment(data: Path, name: str) -> Case:
    from transformers import AutoModelForSequenceClassification

    encode = encoder(name, ("input_ids", "attention_mask"))
    rows = table(data / "sst2/evaluation.tsv")

    def write(path: Path) -> None:
        model = AutoModelForSequenceClassification.from_pretrained(name, attn_implementation="eager")
        export(model, encode("an example to trace"), {0: "batch", 1: "tokens"}, path)

    return Case(
        "accuracy",
        write,
        lambda: sentences(data, encode),
        lambda run: classified([run(encode(row[0])) for row in rows], [int(row[1]) for row in rows]),
        is_transformer=True,
    )


def embeddings(data: Path, name: str) -> Case:
    from huggingface_hub import hf_hub_download
    from scipy.stats import spearmanr

    encode = encoder(name, ("input_ids", "attention_mask", "token_type_ids"))
    rows = table(data / "stsb/evaluation.tsv")

    def copy(path: Path) -> None:
        shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), path)

    def score(run: Callable[[Feed], Array]) -> Scores:
        states = [run(encode(text))[0] for row in rows for text in row[:2]]
        pooled = np.stack([state.mean(0) for state in states])
        pooled /= np.linalg.norm(pooled, axis=1, keepdims=True)
        similar = pooled @ pooled.T
        correlation = spearmanr(np.diagonal(similar, 1)[::2], [float(row[2]) for row in rows]).statistic
        np.fill_diagonal(similar, -1)
        return Scores(float(correlation), similar.argmax(1), np.concatenate(states[::4]))

    return Case("Spearman", copy, lambda: sentences(data, encode), score, is_transformer=True)


def language_model(data: Path, name: str) -> Case:
    from scipy.special import logsumexp
    from transformers import AutoModelForCausalLM

    tokens = encoder(name, ("input_ids",))((data / "wikitext2/valid.txt").read_text())["input_ids"]
    count = CALIBRATION_WINDOWS + EVALUATION_WINDOWS
    mask = np.ones((1, WINDOW), np.int64)
    windows = [{"input_ids": tokens[:, at * WINDOW : (at + 1) * WINDOW], "attention_mask": mask} for at in range(count)]

    def write(path: Path) -> None:
        model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager", use_cache=False)
        export(model, windows[0], {0: "batch", 1: "tokens"}, path)

    def score(run: Callable[[Feed], Array]) -> Scores:
        losses, decisions, outputs = [], [], []
        for window in windows[CALIBRATION_WINDOWS:]:
            logits = run(window)[0, :-1]
            losses.append(logsumexp(logits, axis=1) - logits[np.arange(WINDOW - 1), window["input_ids"][0, 1:]])
            decisions.append(logits.argmax(1))
            outputs.append(logits[7::64].copy())
        return Scores(float(np.exp(np.mean(losses))), np.concatenate(decisions), np.concatenate(outputs))

    return Case("perplexity", write, lambda: iter(windows[:CALIBRATION_WINDOWS]), score, is_transformer=True)


CASES: dict[str, Callable[[Path], Case]] = {
    "resnet18": lambda data: timm_classifier(data, "timm/resnet18.a1_in1k"),
    "resnet50": lambda data: hub_classifier(data, "microsoft/resnet-50"),
    "squeezenet": squeezenet,
    "minilm": lambda data: embeddings(data, "Xenova/all-MiniLM-L6-v2"),
    "distilbert": lambda data: sentiment(data, "distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
    "distilgpt2": lambda data: language_model(data, "distilbert/distilgpt2"),
    "vit": lambda data: hub_classifier(data, "google/vit-base-patch16-224"),
}
