"""Stubs for the models that ONNX Runtime loads."""
