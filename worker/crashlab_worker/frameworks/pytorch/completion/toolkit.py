"""PyTorch's operand conventions and error messages, for stubs."""

import re
from pathlib import Path

from crashlab.languages.python.imports import build_from_imports
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit

_EXTENTS = {rank: " ".join(["extent"] * rank) for rank in (1, 2, 3)}
_CLASS_LOSS = "input=batch classes; target=batch int64"
_ELEMENT_LOSS = "input=batch classes; target=batch classes"
_CTC_LOSS = (
    "log_probs=length batch classes; targets=batch 2 int64; "
    "input_lengths=batch int64; target_lengths=batch int64"
)

_LAYER_OPERANDS = (
    *(
        (rf"Conv(?:Transpose)?{rank}d", f"batch channels<in_channels@0> {axes}")
        for rank, axes in _EXTENTS.items()
    ),
    *((rf"\w+Norm{rank}d", f"batch channels<num_features@0> {axes}") for rank, axes in _EXTENTS.items()),
    *((rf"\w*(?:Pool|Pad){rank}d", f"batch channels {axes}") for rank, axes in _EXTENTS.items()),
    ("Linear", "batch features<in_features@0>"),
    ("Bilinear", "batch features<in1_features@0>; batch features<in2_features@1>"),
    ("LSTM|GRU|RNN", "length batch features<input_size@0>; hx=1<num_layers@2> batch hidden<hidden_size@1>"),
    ("(?:LSTM|GRU|RNN)Cell", "batch features<input_size@0>; hx=batch hidden<hidden_size@1>"),
    ("Embedding(?:Bag)?", "batch length int64"),
    ("LayerNorm", "batch *<normalized_shape@0>"),
    ("GroupNorm", "batch channels<num_channels@1> extent extent"),
    ("MultiheadAttention", "length batch hidden<embed_dim@0>; ..."),
    (r"Transformer(?:\w+Layer)?", "length batch hidden<d_model@0>; ..."),
    ("Upsample|PixelShuffle|Unfold", "batch channels extent extent"),
    (r"(?:\w*res|alex|dense|mobile|efficient|squeeze)net\w*|vgg\w+", "batch 3 224 224"),
    ("CrossEntropyLoss|NLLLoss", _CLASS_LOSS),
    ("CTCLoss", _CTC_LOSS),
    (r"\w+Loss", _ELEMENT_LOSS),
)
_FUNCTION_OPERANDS = (
    *(
        (rf"\w+{rank}d\w*_backward", f"batch channels {axes}; batch channels {axes}")
        for rank, axes in _EXTENTS.items()
    ),
    *(
        (f"conv{rank}d", f"input=batch channels {axes}; weight=8 channels{' 3' * rank}; bias=8")
        for rank, axes in _EXTENTS.items()
    ),
    *((rf"\w*pool{rank}d\w*", f"input=batch channels {axes}; @size; ...") for rank, axes in _EXTENTS.items()),
    ("interpolate|pixel_shuffle|instance_norm|group_norm|unfold", "input=batch channels extent extent"),
    ("grid_sample", "input=batch channels extent extent; grid=batch extent extent 2"),
    ("batch_norm", "input=batch channels extent extent; channels; ..."),
    ("native_batch_norm", "input=batch channels length; channels; channels; channels; channels"),
    ("linear", "input=batch features; weight=classes features; bias=classes"),
    ("embedding", "input=batch length int64; weight=vocabulary hidden"),
    ("one_hot|bincount", "batch int64"),
    ("gather", "input=batch features; dim=@size; index=batch 2 int64"),
    ("index_select", "input=batch features; dim=@size; index=batch int64"),
    ("mm|matmul|inverse|inv|cholesky|solve|eigh?|det|svd|qr", "features features; ..."),
    ("bmm", "batch features features; ..."),
    ("scaled_dot_product_attention", "query=batch 2 length features; " * 2 + "batch 2 length features"),
    ("cross_entropy|nll_loss", _CLASS_LOSS),
    ("ctc_loss", _CTC_LOSS),
    (r"\w+_loss|binary_cross_entropy\w*|kl_div", _ELEMENT_LOSS),
    (r"sparse_(?:csr|csc)_tensor", "crow_indices=batch int64; col_indices=batch int64; values=batch"),
    ("sparse_coo_tensor", "indices=2 batch int64; values=batch"),
    ("DataLoader|random_split|Subset", "dataset=@dataset"),
    ("TensorDataset", "batch features; batch int64"),
    (r"export|trace", "model=@model; @tensor; f=@path"),
    (
        r"script|compile|(?:Distributed)?DataParallel|quantize_dynamic|prepare\w*|symbolic_trace",
        "model=@model",
    ),
    ("randn?|zeros|ones|empty|view|reshape|expand", "size=@shape; @size; ..."),
    ("to", "@any"),
)
_MISMATCH_PATTERNS = tuple(
    MismatchPattern(*fields)
    for fields in (
        ("size", r"to have {expected} channels, but got {actual} channels"),
        ("size", r"shapes cannot be multiplied \(\d+x{actual} and {expected}x"),
        ("size", r"size mismatch, m1: \[\d+ x {actual}\], m2: \[{expected} x"),
        ("size", r"size of tensor a \({actual}\) must match the size of tensor b \({expected}\)"),
        ("size", r"expanded size of the tensor \({expected}\) must match the existing size \({actual}\)"),
        ("size", r"input batch_size \({expected}\) to match target batch_size \({actual}\)"),
        ("size", r"(?:input_size|hidden_size)\W+Expected {expected}, got {actual}"),
        ("size", r"inconsistent \w+_size: got {actual},? expected {expected}"),
        ("size", r"should contain {actual} elements not {expected}"),
        ("size", r"Expected size {expected} but got size {actual}"),
        ("size", r"expecting embedding dimension of {expected}, but got {actual}"),
        ("size", r"normalized_shape=\[{expected}\].* got input of size ?\[(?:\d+, )*{actual}\]"),
        ("rank", r"[Ee]xpected (?:\dD \(unbatched\) or |\dD or )?{expected}(?:D|-D|-dimensional)"),
        ("rank", r"(?:must|should) be (?:an? )?(?:\d-?D or )?{expected}-?D"),
        ("rank", r"\b\d-?D or {expected}-?D"),
        ("rank", r"must have {expected} dimensions, got {actual}"),
        ("rank", r"input\.dim\(\) = {actual} is not equal to len\(dims\) = {expected}"),
        ("rank", r"0D or 1D target tensor expected", "1"),
        ("shape", r"[Tt]arget size \(torch\.Size\({actual}\)\).* input size \(torch\.Size\({expected}\)\)"),
        ("shape", r"Expected (?:hidden(?:\[\d\])?|target) size {expected}, got {actual}"),
        ("shape", r"target spatial sizes don't match: target {actual}, input {expected}"),
        ("elements", r"shape '{expected}' is invalid for input of size {actual}"),
        (
            "dtype",
            r"[Ee]xpected (?:object of )?scalar type {expected} but (?:found|got scalar type) {actual}",
        ),
        ("dtype", r"same dtype, but got:? {actual} (?:and|!=) {expected}"),
        (
            "dtype",
            r"Input type \((?:\w+[.:]+)*{actual}\) and (?:weight|bias) type \((?:\w+[.:]+)*{expected}\)",
        ),
        ("dtype", r"Found dtype {actual} but expected {expected}"),
        ("dtype", r"input must have the type torch\.{expected}, got type torch\.{actual}"),
        ("dtype", r"scalar types?:? Long|[Ee]xpected dtype int64|indices must be long|index tensor", "int64"),
        ("dtype", r"not implemented for '(?=Long|Int|Bool){actual}'", "float32"),
        ("dtype", r"expected (?:condition|mask) to be a boolean|only supports boolean masks", "bool"),
        ("bound", r"index out of range in self|Target \d+ is out of bounds|must be smaller than num_classes"),
        ("extent", r"Kernel size can't be greater than|[Oo]utput size is too small"),
        ("gradient", r"does not require grad"),
        ("type", r"must be Tensor, not|Expected a value of type 'Tensor'", "tensor"),
    )
)

TOOLKIT = StubToolkit(
    modules=("torch",),
    templates=(Path(__file__).with_name("stubs.py.jinja"),),
    layer_operands=_LAYER_OPERANDS,
    function_operands=_FUNCTION_OPERANDS,
    mismatch_patterns=_MISMATCH_PATTERNS,
    imports={
        **build_from_imports(
            "torch.nn", "Module Parameter Sequential Linear ReLU Conv1d Conv2d Conv3d Embedding"
        ),
        **build_from_imports(
            "torch.nn", "BatchNorm1d BatchNorm2d MaxPool2d Dropout CrossEntropyLoss MSELoss init"
        ),
        **build_from_imports("torch.nn.utils.rnn", "pack_padded_sequence pad_packed_sequence pad_sequence"),
        **build_from_imports("torch.optim", "SGD Adam AdamW lr_scheduler"),
        **build_from_imports("torch.utils.data", "IterableDataset Subset random_split"),
        **build_from_imports("torch.autograd", "Function gradcheck"),
        **build_from_imports("torch", "jit einsum autocast tensor"),
        **build_from_imports("torch.nn", "ModuleList LayerNorm LSTM GRU LSTMCell GELU Flatten Identity"),
        **build_from_imports("torch.testing", "make_tensor assert_close"),
        "dist": "import torch.distributed as dist",
        "cudnn": "import torch.backends.cudnn as cudnn",
        "th": "import torch as th",
    },
    model_classes=re.compile(r"Sequential|Transformer(?:En|De)coder"),
    model_methods=re.compile(r"forward"),
    model_attributes=re.compile(
        r"training|train|eval|to|cuda|apply|zero_grad|add_module|register_\w+|\w*state_dict"
        r"|(?:named_)?(?:parameters|modules|children|buffers)"
    ),
)
