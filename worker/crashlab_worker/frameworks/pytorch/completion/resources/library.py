"""Definitions that are copied into completed PyTorch scripts. The worker never imports this module."""

from crashlab_worker.runtimes.python.completion.resources.library.downloads import (
    create_stub_tokenizer,
    create_stub_transformer,
)
from crashlab_worker.runtimes.python.completion.resources.library.files import create_stub_array


def create_stub_module(output_size):
    """Return a small model that accepts a floating-point batch of any shape."""
    from torch import nn

    pooling = [nn.Flatten(), nn.Unflatten(1, (1, -1)), nn.AdaptiveAvgPool1d(16), nn.Flatten()]
    return nn.Sequential(*pooling, nn.Linear(16, output_size))


def convert_stub_array(array):
    import torch

    return torch.from_numpy(array)


def write_stub_checkpoint(path, value):
    import torch

    torch.save(value, path)


def write_stub_safetensors(path, tensors):
    import safetensors.torch

    safetensors.torch.save_file({name: tensor.clone() for name, tensor in tensors.items()}, path)


def write_stub_torchscript(path, output_size):
    import torch

    torch.jit.trace(create_stub_module(output_size), torch.rand(2, 16)).save(path)


def create_stub_vision_model(name, **options):
    import torchvision

    return getattr(torchvision.models, name)(**options)


class StubImageDataset:
    """Random images and labels with the interface of a torchvision dataset."""

    def __init__(self, shape, class_count, transform=None, target_transform=None):
        self.data = create_stub_array(shape, "uint8", 0, 255)
        self.targets = create_stub_array(shape[:1], "int64", 0, class_count - 1)
        if len(shape) == 3:
            self.data, self.targets = convert_stub_array(self.data), convert_stub_array(self.targets)
        self.classes = [str(index) for index in range(class_count)]
        self.transform, self.target_transform = transform, target_transform

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        import numpy as np
        from PIL import Image

        image, target = Image.fromarray(np.asarray(self.data[index])), int(self.targets[index])
        image = self.transform(image) if self.transform else image
        return image, self.target_transform(target) if self.target_transform else target


def write_stub_pretrained(name):
    """Save a small transformer and a tokenizer as the hub's model `name` would be. Return their directory."""
    import tempfile

    import transformers

    directory = tempfile.mkdtemp()
    create_stub_transformer(transformers.AutoModel, name).save_pretrained(directory)
    create_stub_tokenizer(name).save_pretrained(directory)
    return directory
