"""Hold the built-in metrics against pycocotools, SciPy, seqeval and jiwer, on real models and data.

Each task is quantized, and both figures of its report are computed again from the two model files. They must agree
within 0.1 points. It needs those four packages, and onnxruntime, tokenizers and pillow.

Usage: task_metrics.py PROGRAM TASK MODEL DATA [LABELS]

  boxes       a DETR export folder, a folder of photos, and COCO's JSON
  embeddings  an export folder, and a TSV of sentence1, sentence2 and score
  entities    an export folder, and a text with a sentence on each line
  characters  PaddleOCR's recognizer, and a text with a sentence on each line, whose starts are drawn
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from tokenizers import Tokenizer

PROGRAM, TASK, MODEL, DATA, *LABELS = sys.argv[1:]
SCRATCH = tempfile.TemporaryDirectory()
WORK = Path(SCRATCH.name)
FLOAT = Path(MODEL, "model.onnx") if Path(MODEL).is_dir() else Path(MODEL)


def quantized(*flags):
    """The report's metric, and sessions of the float model and of the result."""
    result, report = WORK / "result.onnx", WORK / "report.json"
    command = [PROGRAM, "-q", "-m", MODEL, "-o", result, "--report", report, "--no-rescue", *flags]
    subprocess.run(list(map(str, command)), check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options) for path in (FLOAT, result)]
    return json.loads(report.read_text())["task_metric"], sessions


def first_output(session, encoding):
    given = {"input_ids": encoding.ids, "attention_mask": encoding.attention_mask, "token_type_ids": encoding.type_ids}
    return session.run(None, {value.name: np.array([given[value.name]]) for value in session.get_inputs()})[0][0]


def tokenizer():
    loaded = Tokenizer.from_file(f"{MODEL}/tokenizer.json")
    loaded.no_padding()
    return loaded


def boxes():
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(LABELS[0])
    metric, sessions = quantized("-p", "w8a32", "--eval-data", DATA, "--labels", LABELS[0])
    subprocess.run([PROGRAM, "sample", "-q", "-m", MODEL, "--data", DATA, "-o", WORK / "samples"], check=True)
    images = sorted(truth.imgs.values(), key=lambda image: image["file_name"])

    def precision(session):
        found = []
        for image, file in zip(images, sorted((WORK / "samples").glob("*.npz")), strict=True):
            logits, places = (output[0] for output in session.run(["logits", "pred_boxes"], dict(np.load(file))))
            odds = (np.exp(logits) / np.exp(logits).sum(-1, keepdims=True))[:, :-1]
            for row, (x, y, width, height) in zip(odds, places * ([image["width"], image["height"]] * 2), strict=True):
                box = [x - width / 2, y - height / 2, width, height]
                found.append({"image_id": image["id"], "category_id": row.argmax(), "score": row.max(), "bbox": box})
        evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
        return 100 * evaluation.stats[0]

    yield metric, list(map(precision, sessions))


def embeddings():
    from scipy.stats import spearmanr

    rows = [line.split("\t") for line in Path(DATA).read_text().splitlines()[1:]]
    encode = tokenizer().encode

    def vectors(session, texts):
        means = np.array([first_output(session, encode(text)).mean(0) for text in texts])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    firsts, seconds, scores = zip(*rows, strict=True)
    metric, sessions = quantized("-p", "int4", "--eval-data", DATA, "--labels", "score")
    cosines = [(vectors(session, firsts) * vectors(session, seconds)).sum(1) for session in sessions]
    yield metric, [100 * spearmanr(own, np.array(scores, float))[0] for own in cosines]

    texts = list({tuple(encode(text).ids): text for text in firsts}.values())[:250]
    (WORK / "texts.txt").write_text("\n".join(texts))
    metric, sessions = quantized("-p", "int4", "--eval-data", WORK / "texts.txt")
    wanted, found = (np.argsort(-(own @ own.T))[:, 1:11] for own in (vectors(session, texts) for session in sessions))
    yield metric, [100, 10 * np.mean([len(set(left) & set(right)) for left, right in zip(wanted, found, strict=True)])]


def entities():
    from seqeval.metrics import f1_score

    names = json.loads(Path(MODEL, "config.json").read_text())["id2label"]
    lines = [line for line in Path(DATA).read_text().splitlines() if line.strip()][:250]
    (WORK / "texts.txt").write_text("\n".join(lines))
    encodings = tokenizer().encode_batch(lines)

    def tags(session):
        """A word has the tag of its first token."""
        for encoding in encodings:
            classes, words = first_output(session, encoding).argmax(-1), encoding.word_ids
            yield [names[str(classes[at])] for at, word in enumerate(words) if word not in (None, words[at - 1])]

    metric, sessions = quantized("-p", "int4", "--eval-data", WORK / "texts.txt")
    of_float, of_result = (list(tags(session)) for session in sessions)
    yield metric, [100, 100 * f1_score(of_float, of_result)]


def characters():
    from jiwer import cer

    texts = [line[:24].strip() for line in Path(DATA).read_text().splitlines() if line.strip()][:100]
    images = []
    for text in texts:
        image = Image.new("RGB", (320, 48), "white")
        ImageDraw.Draw(image).text((4, 12), text, "black", ImageFont.load_default(20))
        images.append(np.asarray(image.filter(ImageFilter.GaussianBlur(1.8)), "f").transpose(2, 0, 1)[None] / 127.5 - 1)
    np.savez(WORK / "lines.npz", x=images)
    (WORK / "lines.txt").write_text("\n".join(texts))
    metric, sessions = quantized("-p", "w8a32", "--eval-data", WORK / "lines.npz", "--labels", WORK / "lines.txt")
    alphabet = ["", *sessions[0].get_modelmeta().custom_metadata_map["character"].splitlines(), " "]

    def read(session, image):
        classes = session.run(None, {"x": image})[0][0].argmax(-1)
        return "".join(alphabet[own] for own in classes[np.diff(classes, prepend=0) != 0])

    yield metric, [100 * cer(texts, [read(session, image) for image in images]) for session in sessions]


if __name__ == "__main__":
    misses = 0
    for metric, expected in {task.__name__: task for task in (boxes, embeddings, entities, characters)}[TASK]():
        ours = [metric["before"], metric["after"]]
        misses += not np.allclose(ours, expected, rtol=0, atol=0.1)
        print(f"{metric['name']} on {metric['count']}: ours {np.round(ours, 3)}, reference {np.round(expected, 3)}")
    sys.exit(misses)
