"""Draw images of four shapes, train a small classifier on them, and write shapes.onnx and shapes.npz.

Needs `pip install torch onnx pillow`, and about a minute on two cores.
"""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn

SIZE = 48
SHAPES = ("disc", "square", "triangle", "star")


def outline(shape: str) -> list[tuple[float, float]]:
    """The corners, as (angle, distance from the centre)."""
    corners = {"disc": 40, "square": 4, "triangle": 3, "star": 10}[shape]
    return [(2 * math.pi * i / corners, 0.45 if shape == "star" and i % 2 else 1.0) for i in range(corners)]


def draw(shape: str, rng: np.random.Generator) -> np.ndarray:
    """One light shape of any hue, size, place and turn on a dark, noisy ground: (3, SIZE, SIZE) in [0, 1]."""
    canvas = 4 * SIZE  # drawn large, then shrunk, for smooth edges
    ground, ink = rng.integers(0, 100, 3), rng.integers(130, 256, 3)
    radius = rng.uniform(0.22, 0.42) * canvas
    x, y = rng.uniform(radius, canvas - radius, 2)
    turn = rng.uniform(0, 2 * math.pi)
    points = [(x + radius * r * math.cos(a + turn), y + radius * r * math.sin(a + turn)) for a, r in outline(shape)]

    picture = Image.new("RGB", (canvas, canvas), tuple(ground))
    ImageDraw.Draw(picture).polygon(points, fill=tuple(ink))
    pixels = np.asarray(picture.reduce(4)).transpose(2, 0, 1) + rng.normal(0, 5, (3, SIZE, SIZE))
    return np.asarray(pixels.round().clip(0, 255) / 255, np.float32)


def pictures(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % len(SHAPES)
    return torch.from_numpy(np.stack([draw(SHAPES[label], rng) for label in labels])), torch.from_numpy(labels)


def classifier() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, stride in ((3, 16, 2), (16, 32, 1), (32, 64, 2), (64, 64, 1)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, len(SHAPES)))


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int = 10, batch: int = 50) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=epochs * len(images) // batch)
    for _ in range(epochs):
        for chosen in torch.randperm(len(images)).split(batch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[chosen]), labels[chosen]).backward()
            optimizer.step()
            schedule.step()
    model.eval()


def main() -> None:
    folder = Path(__file__).parent
    torch.manual_seed(0)
    model = classifier()
    train(model, *pictures(6000, seed=0))

    images, labels = pictures(1000, seed=1)
    with torch.no_grad():
        print(f"{(model(images).argmax(1) == labels).float().mean():.1%} of {len(labels)} unseen images are right")
    torch.onnx.export(
        model,
        (images[:1],),
        folder / "shapes.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.savez_compressed(folder / "shapes.npz", image=pictures(32, seed=2)[0].numpy())


if __name__ == "__main__":
    main()
