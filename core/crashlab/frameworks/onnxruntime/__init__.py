"""ONNX Runtime: case validation, releases, report rules and crash messages."""
