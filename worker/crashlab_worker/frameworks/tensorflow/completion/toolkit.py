"""The operand conventions and error messages of TensorFlow and Keras, for stubs."""

import re
from pathlib import Path

from crashlab.languages.python.imports import build_from_imports
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit

_IMAGES = {rank: f"batch {'extent ' * rank}channels" for rank in (1, 2, 3)}

_LAYER_OPERANDS = (
    ("Input|InputLayer", "batch *<shape@0>"),
    (r"\w+", "batch *<input_shape>"),
    (r"\w+", "*<batch_input_shape>"),
    ("Dense", "batch *<input_dim>"),
    *((rf"\w+{rank}D(?:Transpose)?", image) for rank, image in _IMAGES.items()),
    (r"LSTM|GRU|SimpleRNN|Bidirectional|TimeDistributed", "batch length features"),
    (r"\w*Attention", "batch length features; ..."),
    ("Embedding", "batch length int32"),
    ("Dense", "batch features"),
    (r"(?:Res|Mobile|Efficient|Dense)Net\w+|VGG\d+", "batch 224 224 3"),
)
_LABEL_OPERANDS = (
    (r".*[Ss]parse_?[Cc]ategorical.*", "batch int64 array"),
    (r"[\w.]*Dense\(.*", "batch classes<units@0> array"),
)
_FUNCTION_OPERANDS = (
    *(
        (f"(?i:conv){rank}[dD]", f"input={image}; filters={'3 ' * rank}channels 8")
        for rank, image in _IMAGES.items()
    ),
    *(
        (rf"\w+[Pp]ool{rank}[dD]", f"input={image}; ksize=@size; strides=@size")
        for rank, image in _IMAGES.items()
    ),
    (
        r"\w+_pool|\w+Pool|resize\w*|extract_patches|depth_to_space|space_to_depth|\w+_image",
        f"input={_IMAGES[2]}",
    ),
    (r"matmul|MatMul|inv|cholesky|solve|eigh?|det|svd|qr", "features features; ..."),
    (r"gather|embedding_lookup", "params=vocabulary features; indices=batch int32"),
    (r"encode_(?:png|jpeg)", "image=extent extent 3 uint8"),
    (r"one_hot|bincount", "batch int32"),
    (r"\w*segment_\w+", "data=batch features; segment_ids=batch int32"),
    (r"sparse_softmax_cross_entropy\w*", "labels=batch int64; logits=batch classes"),
    (r"fit|evaluate|train_on_batch", "x=array; y=batch classes array"),
    (r"predict\w*", "x=array"),
    (r"from_tensor_slices", "array"),
    (
        r"from_keras_model|save|save_model|clone_model|plot_model|quantize_model|from_keras",
        "model=@model; @path",
    ),
    (r"from_saved_model|Interpreter", "model_path=@path"),
    (r"Model", "inputs=symbolic"),
    (r"compile", "optimizer=@optimizer; loss=@loss"),
    (r"Input|InputLayer|normal|uniform", "shape=@shape"),
    (r"reshape", "@tensor; shape=@shape"),
    (r"function|from_generator", "@function"),
)
_MISMATCH_PATTERNS = tuple(
    MismatchPattern(*fields)
    for fields in (
        ("shape", r"expected shape={expected}, found shape={actual}"),
        ("shape", r"Expected shape {expected}, but input has incompatible shape {actual}"),
        ("shape", r"to have shape {expected} but got array with shape {actual}"),
        ("shape", r"target\.shape={actual}, output\.shape={expected}"),
        ("shape", r"Shapes {actual} and {expected} (?:are incompatible|must have)"),
        ("shape", r"Incompatible shapes: {actual} vs\. {expected}"),
        ("shape", r"Cannot feed value of shape {actual} for .{1,120} has shape '{expected}"),
        ("size", r"to have value {expected},? but received input with shape [(\[](?:\w+, )*{actual}[)\]]"),
        ("size", r"Dimensions must be equal, but are {actual} and {expected}"),
        ("size", r"Matrix size-incompatible: In\[0\]: \[\d+, ?{actual}\], In\[1\]: \[{expected},"),
        ("size", r"divisible by filter depth: {actual} vs {expected}"),
        (
            "size",
            r"tensor with {actual} values, but the requested shape (?:has|requires a multiple of) {expected}",
        ),
        ("size", r"'?x'? sizes: {expected}\s+'?y'? sizes: {actual}"),
        ("size", r"Dimension mismatch\. Got {actual} but expected {expected}"),
        ("rank", r"expected (?:min_)?ndim={expected}, found ndim={actual}"),
        ("rank", r"must be (?:at least )?rank {expected} but is rank {actual}"),
        ("rank", r"must be (?:at least )?{expected}-?(?:dimensional|D)"),
        ("rank", r"to have {expected} dimensions"),
        ("dtype", r"expected to be an? {expected} tensor but is an? {actual} tensor"),
        ("dtype", r"has type {actual} that does not match (?:expected )?type (?:of )?{expected}"),
        ("dtype", r"requested dtype {expected} for Tensor with dtype {actual}"),
        ("dtype", r"of {actual} is not in the list of allowed values: {expected}"),
        ("dtype", r"Got value of type {actual} but expected type {expected}"),
        ("bound", r"(?:is not in|outside the valid range of) \[0, {expected}\)"),
        ("extent", r"Negative dimension size|output size would be (?:zero or )?negative"),
    )
)

TOOLKIT = StubToolkit(
    modules=("tensorflow", "keras", "tf_keras"),
    templates=(Path(__file__).with_name("stubs.py.jinja"),),
    layer_operands=_LAYER_OPERANDS,
    label_operands=_LABEL_OPERANDS,
    function_operands=_FUNCTION_OPERANDS,
    mismatch_patterns=_MISMATCH_PATTERNS,
    imports={
        **build_from_imports(
            "tensorflow.keras", "models optimizers losses regularizers initializers activations"
        ),
        **build_from_imports(
            "tensorflow.keras.layers", "Layer InputLayer Add Multiply Permute RepeatVector Masking"
        ),
        **build_from_imports(
            "tensorflow.keras.layers", "ReLU LeakyReLU Softmax LayerNormalization concatenate"
        ),
        **build_from_imports("tensorflow.keras.layers", "MaxPool2D MaxPool3D SeparableConv2D ZeroPadding2D"),
        **build_from_imports(
            "tensorflow.keras.layers", "ConvLSTM2D MultiHeadAttention GlobalAveragePooling1D"
        ),
        **build_from_imports("tensorflow.keras.optimizers", "SGD Adam RMSprop"),
        **build_from_imports("tensorflow.keras.callbacks", "Callback EarlyStopping ModelCheckpoint"),
        **build_from_imports("tensorflow.keras.models", "load_model"),
        **build_from_imports("tensorflow.keras.utils", "to_categorical"),
    },
    is_channels_last=True,
    model_classes=re.compile(r"Sequential|Model"),
    model_methods=re.compile(r"call|fit|evaluate|predict|(?:train|test|predict)_on_batch"),
    model_attributes=re.compile(
        r"name|dtype|built|layers|losses|metrics|optimizer|add_\w+|(?:\w+_)?(?:weights|variables)|compiled_\w+"
    ),
)
