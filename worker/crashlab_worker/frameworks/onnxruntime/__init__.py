"""The worker's ONNX Runtime support."""
