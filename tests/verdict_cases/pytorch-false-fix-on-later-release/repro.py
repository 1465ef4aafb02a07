import torch

log_probs = torch.randn(5, 1, 3).log_softmax(2)
try:
    from torch.distributed.pipeline.sync.microbatch import Batch

    loss = torch.nn.functional.ctc_loss(Batch(log_probs).tensor, torch.full((1, 2), 10**12), [5], [2])
    print(loss)
except Exception as error:
    print("step failed:", error)
