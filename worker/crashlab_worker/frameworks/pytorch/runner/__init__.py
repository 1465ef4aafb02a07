"""The PyTorch driver, which runs inside a sandbox. It must stay valid on Python 3.6."""
