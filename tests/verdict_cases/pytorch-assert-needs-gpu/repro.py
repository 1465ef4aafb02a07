import torch

torch.manual_seed(0)
log_probs = torch.randn(5, 1, 3).log_softmax(2)
assert torch.cuda.device_count() > 8, "the training node has more than 8 GPUs"
torch.nn.functional.ctc_loss(log_probs, torch.full((1, 2), 10**12), [5], [2])
