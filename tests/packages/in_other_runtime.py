"""Runs models in OpenVINO or OpenCV. Each gets a process of its own, since these crash on some that they do not know.

Usage: in_other_runtime.py openvino|opencv FOLDER. For each FOLDER/NAME/FORM.onnx, it reads the input from x.npy beside
it, and writes the output to FORM.RUNTIME.npy, or the error to FORM.RUNTIME.txt.
"""

import importlib
import os
import sys
from pathlib import Path

import numpy as np


def in_openvino(openvino, model, x):
    return openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]


def in_opencv(cv2, model, x):
    net = cv2.dnn.readNetFromONNX(str(model))
    net.setInput(x, "x")
    return net.forward("y")


def main():
    runtime, folder = sys.argv[1:]
    module, run = {"openvino": ("openvino", in_openvino), "opencv": ("cv2", in_opencv)}[runtime]
    library = importlib.import_module(module)
    for model in sorted(Path(folder).glob("*/*.onnx")):
        model.with_suffix(f".{runtime}.npy").unlink(missing_ok=True)
        model.with_suffix(f".{runtime}.txt").write_text("It crashed.")
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        try:
            np.save(model.with_suffix(f".{runtime}.npy"), run(library, model, np.load(model.with_name("x.npy"))))
        except Exception as error:
            model.with_suffix(f".{runtime}.txt").write_text(str(error))
        os._exit(0)


if __name__ == "__main__":
    main()
