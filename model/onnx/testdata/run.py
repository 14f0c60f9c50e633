"""Runs ONNX files under onnxruntime. It reads a JSON list of {"Path", "X"}, and writes a list of their scores."""

import json
import sys

import numpy as np
import onnxruntime

scores = []
for case in json.load(sys.stdin):
    session = onnxruntime.InferenceSession(case["Path"])
    scores.append(session.run(["scores"], {"X": np.array(case["X"], dtype=float)})[0].ravel().tolist())
json.dump(scores, sys.stdout)
