"""Completes the ONNX Runtime code of a report."""
