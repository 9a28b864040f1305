"""Hold `quantize sample` against the libraries that models are trained with.

Token ids must equal those of `tokenizers`, and pixels must be within two grey levels of transformers'. Downloads
tokenizers and configs from the Hub.

Usage: against_transformers.py PROGRAM DATA      Needs transformers, torch, pillow and onnx.
DATA holds sst2/*.tsv, wikitext2/valid.txt and coco/calibration/*.jpg.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer
from transformers.image_utils import load_image

TOKENIZERS = {
    "google-bert/bert-base-uncased": 512,
    "google-bert/bert-base-cased": 512,
    "distilbert/distilgpt2": 1024,
    "FacebookAI/roberta-base": 512,
    "FacebookAI/xlm-roberta-base": 512,
    "google-t5/t5-small": 512,
    "openai/whisper-tiny": 1024,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 8192,
}
AWKWARD_TEXT = [
    "Crème brûlée, naïve Ångström, İstanbul, Straße, ǅ, ΟΔΥΣΣΕΥΣ, Vie\u0323\u0302t e\u0301",
    "東京は日本の首都です。한국어 문장 ｶﾀｶﾅ \uff21\uff22\uff23 ①②",
    "👩\u200d👩\u200d👧 family 👍🏽 🇩🇪 ❤\ufe0f 😀😀",
    "  two  spaces\tand a tab\u00a0no-break\u3000wide\u200bzero\u00adsoft \ufffd \x07 ",
    "I'm sure they'll say it's 1,234.56€ or ½ of ﬁve… DON'T",
    "a [MASK] and <mask> and </s> and <|endoftext|> and <extra_id_0>x [SEP]",
    "مرحبا بالعالم שלום नमस्ते दुनिया สวัสดี " + "x" * 120,
]
PROCESSORS = {
    "microsoft/resnet-50": "ConvNext",
    "google/vit-base-patch16-224": "ViT",
    "facebook/dinov2-small": "Bit",
    "facebook/detr-resnet-50": "Detr",
}


def samples(program, scratch, inputs, data, model_id):
    values = [onnx.helper.make_tensor_value_info(*spec) for spec in inputs]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "inputs", values, values)), scratch / "model.onnx")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-m", scratch / "model.onnx", "--data", data, "--model-id", model_id, "--samples", "1000000"]
        subprocess.run([program, "sample", "-q", "-o", folder, *flags], check=True)
        return [dict(np.load(file)) for file in sorted(Path(folder).iterdir(), key=lambda file: int(file.stem))]


def check_tokens(program, data, scratch):
    rows = [row.split("\t") for file in sorted(data.glob("sst2/*.tsv")) for row in file.read_text().split("\n")[1:]]
    lines = [max(row, key=len) for row in rows] + (data / "wikitext2/valid.txt").read_text().split("\n") + AWKWARD_TEXT
    lines = [line for line in lines if line.strip()]
    pairs = list(zip(lines[::40], lines[::-40], strict=False))
    (scratch / "lines.txt").write_text("\n".join(lines))
    (scratch / "pairs.jsonl").write_text("".join(json.dumps({"text1": a, "text2": b}) + "\n" for a, b in pairs))
    wrong = 0
    for name, longest in TOKENIZERS.items():
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        for file, texts, length in (("lines.txt", lines, "tokens"), ("pairs.jsonl", pairs, 41)):
            tokenizer.enable_truncation(longest if length == "tokens" else length)
            inputs = [
                (key, onnx.TensorProto.INT64, [1, length]) for key in ("input_ids", "token_type_ids", "attention_mask")
            ]
            found = samples(program, scratch, inputs, scratch / file, name)
            differing = [
                text
                for text, sample, wanted in zip(texts, found, tokenizer.encode_batch(texts), strict=True)
                if [sample[key][sample["attention_mask"] == 1].tolist() for key in ("input_ids", "token_type_ids")]
                != [wanted.ids, wanted.type_ids]
            ]
            print(
                f"{name:32} {file:12} {len(differing)} of {len(texts)} differ",
                *(f"{text!a:.200}" for text in differing[:2]),
            )
            wrong += len(differing)
    return wrong


def write_pictures(data, folder):
    """Photographs, and one of them in each form of each format."""
    folder.mkdir()
    photos = sorted(data.glob("coco/calibration/*.jpg"))[:10]
    for number, photo in enumerate(photos):
        (folder / f"{number:02}.jpg").write_bytes(photo.read_bytes())
    photo = Image.open(photos[0]).convert("RGB")
    forms = [
        ("jpg", "RGB", {"progressive": True}),
        ("jpg", "L", {}),
        ("jpg", "CMYK", {}),
        ("webp", "RGB", {}),
        ("webp", "RGBA", {"lossless": True}),
    ]
    forms += [("png", mode, {}) for mode in ("P", "RGBA", "LA", "1")] + [
        ("bmp", mode, {}) for mode in ("RGB", "P", "1", "RGBA")
    ]
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        forms.append((("jpg", "png", "webp")[orientation % 3], "RGB", {"exif": exif}))
    for number, (extension, mode, options) in enumerate(forms, len(photos)):
        photo.convert(mode).save(folder / f"{number:02}.{extension}", **options)
    photo.resize((900, 130)).save(folder / "90.png")
    photo.resize((61, 97)).save(folder / "91.png")


def check_pixels(program, data, scratch):
    write_pictures(data, scratch / "images")
    families = dict(PROCESSORS)
    for family in ("Yolos", "Segformer", "CLIP"):
        getattr(transformers, f"{family}ImageProcessorPil")().save_pretrained(scratch / family)
        families[str(scratch / family)] = family
    wrong = 0
    for name, family in families.items():
        processor = getattr(transformers, f"{family}ImageProcessorPil").from_pretrained(name)
        inputs = [("pixel_values", onnx.TensorProto.FLOAT, [1, 3, "height", "width"])]
        levels = []
        for file, sample in zip(
            sorted((scratch / "images").iterdir()),
            samples(program, scratch, inputs, scratch / "images", name),
            strict=True,
        ):
            wanted = processor(load_image(str(file)), return_tensors="np")["pixel_values"]
            error = (
                np.abs(wanted - sample["pixel_values"]).max(axis=(0, 2, 3))
                if wanted.shape == sample["pixel_values"].shape
                else np.inf
            )
            levels.append((round(float(np.max(error * np.array(processor.image_std) * 255)), 2), file.name))
        print(f"{family:10} at most {max(levels)[0]} grey levels, in {max(levels)[1]}, of {len(levels)} images")
        wrong += sum(level > 2 for level, _ in levels)
    return wrong


def main():
    with tempfile.TemporaryDirectory() as scratch:
        arguments = sys.argv[1], Path(sys.argv[2]), Path(scratch)
        return int(check_tokens(*arguments) + check_pixels(*arguments) > 0)


if __name__ == "__main__":
    sys.exit(main())
