import torch

print(torch.sparse_coo_tensor([[10**12], [0]], [1.0], (2, 2)).to_dense())
