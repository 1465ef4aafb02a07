"""The calls that raise PyTorch's errors, which are copied into generated scripts. The worker never imports them."""
