"""The worker's PyTorch support."""
