"""Terminates with SIGFPE, because one divisor is 0."""

import numpy as np
import onnx.parser
import onnxruntime

model = onnx.parser.parse_model(
    '<ir_version: 7, opset_import: ["": 13]> wrap (int64[2] a, int64[2] b) => (int64[2] c) { c = Mod(a, b) }'
)
session = onnxruntime.InferenceSession(model.SerializeToString())
session.run(None, {"a": np.int64([7, 7]), "b": np.int64([2, 0])})
