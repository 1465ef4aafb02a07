from concurrent.futures import ThreadPoolExecutor

import torch

with ThreadPoolExecutor(2) as executor:
    for scale in (1.0, -1.0):
        executor.submit(torch.linalg.cholesky, scale * torch.eye(2))
print("submitted")
