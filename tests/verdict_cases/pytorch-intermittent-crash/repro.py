import secrets

import torch

label = 10**12 if secrets.randbelow(4) == 0 else 1
print(torch.nn.functional.ctc_loss(torch.randn(5, 1, 3).log_softmax(2), torch.full((1, 2), label), [5], [2]))
