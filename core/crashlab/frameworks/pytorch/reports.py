"""Patterns that identify PyTorch and its version in a report."""

import re

from crashlab.frameworks.pytorch.release_markers import RELEASE_MARKERS
from crashlab.languages.python.imports import build_from_imports, build_imports
from crashlab.patterns.report_rules import ReportRules, RequiredCall, build_model_use_call
from crashlab.patterns.report_text import compile_alternatives
from crashlab.runtimes.python.reported_versions import build_release_reader

RULES = ReportRules(
    name="pytorch",
    language="python",
    failure=compile_alternatives(
        r"-packages[/\\]{1,2}torch[/\\]|libtorch|libc10|torch_(?:cpu|cuda|python)\.dll|c10(?:::|\.dll|[/\\]core)",
        r"at::native|aten[/\\]src|defaultcpuallocator|torch\.(?:cuda\.)?outofmemoryerror|report a bug to pytorch",
        r"cuda out of memory\. tried to allocate|mps backend out of memory|torch\.multiprocessing\.spawn\.proc",
        r"dataloader worker \(pid|consider passing cuda_launch_blocking|torch\.distributed\.elastic",
    ),
    use=compile_alternatives(
        r"import torch|from torch|torch\.(?:nn|rand|tensor|zeros|ones|ops|jit|compile)|pytorch version|nn\.module"
    ),
    mention=compile_alternatives(
        r"torch|nn\.(?<![\w.]nn\.)\w{3,40}\(|runtimeerror: (?:cuda error|cudnn error)|nccl watchdog",
        r"loading checkpoint shards|automodel(?<!tfautomodel)|cuda out of memory|expected all tensors to be",
        r"the size of tensor a \(|mat1 and mat2 |sizes of tensors must match|expected scalar type |given groups=",
        r"in loading state_dict for|is invalid for input of size|backward through the graph",
    ),
    read_release=build_release_reader(
        "pytorch libtorch py-torch",
        "torch pytorch",
        r"libtorch-[a-z0-9-]{0,40}?-|[ `'\"](?=[12]\.[\w.]{1,24}\+c[pu])",
    ),
    release_markers=RELEASE_MARKERS,
    version_command="python -m torch.utils.collect_env",
    model_request="a short script that builds the model and calls it on `torch.randn(...)` data",
    model_command="print({})",
    print_command="print({})",
    shape_command="print(x.shape, x.dtype)",
    required_calls=(
        RequiredCall(
            "calls backward()",
            re.compile(r"line \d{1,6},? in backward\n"),
            re.compile(r"backward|grad|\.fit\(|\.train\(|jac|hessian|vjp"),
        ),
        build_model_use_call(
            r"rand|ones|zeros|empty|full|arange|linspace|eye|[tT]ensor\(|numpy|load|jit|export|pipeline"
            r"|[tT]rainer\b|\.(?:fit|predict|generate|encode)\("
        ),
    ),
    has_explicit_device=True,
    framework_modules=frozenset({"torch", "functorch"}),
    client_modules=frozenset(
        {"torchvision", "torchaudio", "transformers", "timm", "diffusers", "lightning", "pytorch_lightning"}
        | {"torch_geometric", "sentence_transformers", "ultralytics"}
        | {"accelerate", "peft", "pyro", "flair", "stanza", "fastai", "kornia", "torchmetrics", "open_clip"}
        | {
            "adapters",
            "detectron2",
            "fairseq",
            "gpytorch",
            "botorch",
            "monai",
            "speechbrain",
            "torchtext",
            "trl",
        }
        | {
            "lightning_fabric",
            "torch_scatter",
            "torch_sparse",
            "torchio",
            "segmentation_models_pytorch",
            "whisper",
        }
    ),
    keywords=("torch",),
    variable_prefixes=("ATEN_", "TORCH", "PYTORCH_"),
    shared_imports={
        **build_imports("torch torchvision torchaudio transformers"),
        "nn": "import torch.nn as nn",
        "F": "import torch.nn.functional as F",
    },
    own_imports={
        **build_from_imports("torch", "optim autograd jit Tensor"),
        **build_from_imports("torchvision", "transforms"),
        **build_from_imports("torch.autograd", "Variable"),
        **build_from_imports("torch.utils.data", "DataLoader Dataset TensorDataset"),
    },
    pattern_imports=(
        (r"pl\.(?:Lightning|Trainer|Callback|callbacks|seed_)", "import pytorch_lightning as pl"),
        (r"L\.(?:Lightning|Trainer|Fabric|Callback|seed_)", "import lightning as L"),
        (r"Lightning(?:Data)?Module\b", "from pytorch_lightning import {}"),
        (
            r"(?:Auto[A-Z]\w+|(?:Bert|Roberta|GPT2|T5|Llama|ViT|CLIP)[A-Z]\w+)\.from_",
            "from transformers import {}",
        ),
        (r"(?:GCN|GAT|GATv2|SAGE|GIN|Cheb)Conv\b|MessagePassing\b", "from torch_geometric.nn import {}"),
        (r"models\.(?:[a-z_]*net|vgg|vit_|detection|segmentation)\w*[.(]", "from torchvision import models"),
        (r"datasets\.(?:\w*MNIST|CIFAR10+|SVHN|ImageFolder)\(", "from torchvision import datasets"),
        (
            r"(?:resnet\d+|vgg1\d|mobilenet_v\w+)\((?:\)|pretrained|weights)",
            "from torchvision.models import {}",
        ),
        (r"(?:rearrange|repeat|reduce)\(.*->", "from einops import {}"),
    ),
    package_aliases={
        "torch-geometric": r"pyg pytorch[-_\x20]geometric",
        "pyro-ppl": "pyro",
        "lightning": "pytorch[-_]lightning",
        "pytorch-lightning": "lightning",
        "open-clip-torch": "open_clip",
    },
)
