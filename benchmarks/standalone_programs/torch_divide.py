"""Terminates with SIGFPE, because the quotient overflows int64."""

import torch

torch.div(torch.tensor([-(2**63)]), -1, rounding_mode="trunc")
