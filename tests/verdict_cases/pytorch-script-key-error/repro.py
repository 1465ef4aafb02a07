import torch

model = torch.nn.Linear(4, 2)
metrics = {"loss": model(torch.rand(3, 4)).sum().item()}
print(metrics["accuracy"])
