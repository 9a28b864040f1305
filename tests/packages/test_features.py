"""Sound and pictures become the same tensors as in transformers."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import soxr
import transformers
from PIL import Image

RATE = 16_000
EXTRACTORS = {
    "whisper-80": lambda: transformers.WhisperFeatureExtractor(),
    "whisper-128": lambda: transformers.WhisperFeatureExtractor(feature_size=128),
    "wav2vec2": lambda: transformers.Wav2Vec2FeatureExtractor(),
    "wav2vec2-unnormalized": lambda: transformers.Wav2Vec2FeatureExtractor(do_normalize=False),
}
# Each recording has an extension, a sampling rate, a number of channels and a length in seconds.
RECORDINGS = {
    "lossless": [(kind, rate, n, 1.37) for kind in ("wav", "flac") for rate in (8000, RATE, 44_100) for n in (1, 2)],
    "lossy": [(kind, rate, n, 2.11) for kind in ("ogg", "mp3") for rate, n in ((8000, 1), (RATE, 1), (44_100, 2))],
    "long": [("wav", RATE, 1, 64.2), ("flac", 44_100, 2, 33.3), ("ogg", RATE, 1, 33.3), ("mp3", RATE, 1, 33.3)],
}
SQUARE = {"height": 96, "width": 96}
PROCESSORS = [
    *((family, {}) for family in ("Beit", "Bit", "Blip", "CLIP", "ConditionalDetr", "ConvNext", "DeformableDetr")),
    *((family, {}) for family in ("DeiT", "Detr", "DPT", "MobileNetV1", "MobileNetV2", "RTDetr", "Sam", "Segformer")),
    *((family, {}) for family in ("Siglip", "ViT", "Yolos")),
    ("Beit", {"size": SQUARE, "do_center_crop": False, "resample": 2}),
    ("Beit", {"size": {"height": 111, "width": 125}, "do_center_crop": True, "crop_size": SQUARE}),
    ("CLIP", {"size": {"shortest_edge": 75}, "crop_size": SQUARE}),
    ("ConvNext", {"size": {"shortest_edge": 224}, "crop_pct": 0.875}),
    ("Detr", {"size": {"max_height": 200, "max_width": 300}, "pad_size": {"height": 200, "width": 300}}),
    ("DPT", {"size": {"height": 518, "width": 518}, "keep_aspect_ratio": True, "ensure_multiple_of": 14}),
    ("DPT", {"size": {"height": 100, "width": 150}, "ensure_multiple_of": 32}),
    ("RTDetr", {"size": {"max_height": 96, "max_width": 96}, "do_pad": True, "pad_size": SQUARE}),
    *(("ViT", {"size": {"height": 96, "width": 130}, "resample": number}) for number in (0, 1, 4)),
    ("Yolos", {"size": {"shortest_edge": 512, "longest_edge": 864}}),
]


def samples(name, shape):
    """Returns what a model with one input gets from the folder `data`, with the preprocessor in the current folder."""
    values = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "inputs", values, values)), "model.onnx")
    command = "quantize sample -q -m model.onnx --data data --model-id . --samples 1000 -o samples"
    subprocess.run(command.split(), check=True)
    return [np.load(file)[name] for file in sorted(Path("samples").iterdir())]


def write_sound(path, rate, channels, seconds):
    """Each channel has a swelling tone of its own that glides up and down, with noise and an offset."""
    rng = np.random.default_rng(rate + channels)
    time = np.arange(int(rate * seconds))[:, None] / rate
    tone = np.sin(2 * np.pi * rng.uniform(300, 2500, channels) * (time + 0.1 * np.sin(3 * time)))
    soundfile.write(path, 0.5 * tone * np.sin(2 * time) ** 2 + rng.normal(0.01, 0.01, tone.shape), rate)


def windows_of(path):
    """Yields each 30 seconds of a recording as librosa loads them: mixed to one channel, and resampled."""
    sound, rate = soundfile.read(path, dtype="float32", always_2d=True)
    for first in range(0, len(sound), 30 * rate):
        window = sound[first : first + 30 * rate].mean(axis=1)
        resampled = window if rate == RATE else soxr.resample(window, rate, RATE, "HQ")
        yield np.pad(resampled, (0, -(-len(window) * RATE // rate) - len(resampled)))


@pytest.mark.parametrize("recordings", RECORDINGS)
@pytest.mark.parametrize("kind", EXTRACTORS)
def test_audio_features(kind, recordings):
    extractor = EXTRACTORS[kind]()
    extractor.save_pretrained(".")
    Path("data").mkdir()
    for number, (extension, *form) in enumerate(RECORDINGS[recordings]):
        write_sound(f"data/{number:02}.{extension}", *form)
    windows = [(file, window) for file in sorted(Path("data").iterdir()) for window in windows_of(file)]
    name = extractor.model_input_names[0]
    shape = [1, extractor.feature_size, 3000] if name == "input_features" else [1, "length"]
    for (file, window), found in zip(windows, samples(name, shape), strict=True):
        wanted = extractor(window, sampling_rate=RATE, return_tensors="np")[name]
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-3, err_msg=file.name)


@pytest.mark.parametrize(("family", "settings"), PROCESSORS)
def test_pixels(family, settings):
    processor = getattr(transformers, f"{family}ImageProcessorPil")(**settings)
    processor.save_pretrained(".")
    Path("data").mkdir()
    # In noise, a shift by a fraction of a pixel shows. It stays clear of black and white, where the result depends on
    # which axis is resized first, and Pillow's releases differ in that.
    rng = np.random.default_rng(0)
    sizes = [(480, 640), (500, 333), (224, 224), (97, 61), (130, 901)]
    pictures = [Image.fromarray(rng.integers(64, 192, (*size, 3), np.uint8)) for size in sizes]
    for number, picture in enumerate(pictures):
        picture.save(f"data/{number}.bmp")
    grey_level = 1 / 255 / (np.min(processor.image_std) if processor.do_normalize else 1)
    for picture, found in zip(pictures, samples("pixel_values", [1, 3, "height", "width"]), strict=True):
        wanted = processor(picture, return_tensors="np")["pixel_values"]
        np.testing.assert_allclose(found, wanted, rtol=0, atol=2.1 * grey_level, err_msg=str(picture.size))
