"""Trains a PyTorch layer list. Arguments: the config path, the input shape and the step count."""

import json
import sys
from pathlib import Path

import torch

layers = json.loads(Path(sys.argv[1]).read_text())
model = torch.nn.Sequential(*(getattr(torch.nn, layer["layer"])(*layer.get("args", ())) for layer in layers))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
inputs = torch.rand([int(size) for size in sys.argv[2].split(",")])
for _ in range(int(sys.argv[3])):
    optimizer.zero_grad()
    outputs = model(inputs)
    torch.nn.functional.mse_loss(outputs, torch.rand_like(outputs)).backward()
    optimizer.step()
print("trained")
