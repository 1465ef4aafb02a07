"""How TensorFlow's ops and Keras's layers are called, for reports without code."""

from crashlab_worker.runtimes.python.completion.generated_cases.table import (
    OperationSignature,
    OperationTable,
)

_LAYERS = "tensorflow.keras.layers"
_SIGNATURES = (
    (r"conv[23]d|depthwise_conv2d", "tensorflow.nn", "input filters strides padding dilations? data_format?"),
    (r"conv1d", "tensorflow.nn", "input filters stride padding dilations? data_format?"),
    (
        r"(?:max|avg)_pool(?:[123]d|_with_argmax)?",
        "tensorflow.nn",
        "input ksize strides padding data_format?",
    ),
    (r"(?:log_)?softmax", "tensorflow.nn", "logits axis?"),
    (r"embedding_lookup", "tensorflow.nn", "input ids"),
    (r"depth_to_space|space_to_depth", "tensorflow.nn", "input block_size"),
    (r"top_k", "tensorflow.math", "input k"),
    (r"segment_(?:sum|mean|max|min|prod)", "tensorflow.math", "data segment_ids"),
    (r"unsorted_segment_\w+", "tensorflow.math", "data segment_ids num_segments"),
    (r"floordiv|floormod|divide|pow", "tensorflow.math", "x y"),
    (r"gather", "tensorflow", "input indices axis? batch_dims?"),
    (r"gather_nd", "tensorflow", "input indices"),
    (r"one_hot", "tensorflow", "indices depth axis?"),
    (r"matmul", "tensorflow", "a b transpose_a? transpose_b?"),
    (r"reshape|broadcast_to", "tensorflow", "input shape"),
    (r"transpose", "tensorflow", "input perm"),
    (r"tile", "tensorflow", "input multiples"),
    (r"pad", "tensorflow", "input paddings mode?"),
    (r"split", "tensorflow", "input num_or_size_splits axis?"),
    (r"expand_dims", "tensorflow", "input axis"),
    (r"resize", "tensorflow.image", "images size method?"),
    (r"encode_(?:png|jpeg)", "tensorflow.io", "image"),
    (
        r"(?:Separable)?Conv[123]D(?:Transpose)?",
        _LAYERS,
        "filters kernel_size strides? padding? dilation_rate? groups? | input",
    ),
    (r"DepthwiseConv[12]D", _LAYERS, "kernel_size strides? padding? dilation_rate? | input"),
    (r"(?:Max|Average|Avg)Pool(?:ing)?[123]D", _LAYERS, "pool_size strides? padding? | input"),
    (r"UpSampling[123]D", _LAYERS, "size? | input"),
    (r"Dense|LSTM|GRU|SimpleRNN", _LAYERS, "units | input"),
    (r"Embedding", _LAYERS, "input_dim output_dim | indices"),
    (r"MultiHeadAttention", _LAYERS, "num_heads key_dim | query value"),
    (r"(?:Batch|Layer)Normalization", _LAYERS, "axis? | input"),
)

OPERATION_TABLE = OperationTable(
    imports=("import numpy", "import tensorflow"),
    aliases=(
        ("tf", "tensorflow"),
        ("tensorflow", "tensorflow"),
        ("keras", "tensorflow.keras"),
        ("layers", _LAYERS),
    ),
    signatures=[OperationSignature(*fields) for fields in _SIGNATURES],
    function_namespaces=tuple(
        f"tensorflow{name}" for name in ("", ".nn", ".math", ".linalg", ".image", ".signal")
    ),
    layer_namespaces=(_LAYERS,),
    keyword_namespace="tensorflow.raw_ops",
    model_statements=(
        (
            r"(?i)from_keras_model|\bconver\w+ [^.\n]{0,80}\b(?:tf|tensorflow) ?lite|tf ?lite conver[st]ion",
            "tensorflow.lite.TFLiteConverter.from_keras_model(model).convert()",
        ),
        (r"(?s)\A(?=.*Output Shape).*\bfit\b", "model.fit(inputs, labels)"),
        (r"(?s)\A(?=.*Output Shape).*\bpredict\b", "model.predict(inputs)"),
    ),
    gradient_format=(
        "with tensorflow.GradientTape() as tape:\n    tape.watch({input})\n    output = {call}\n"
        "print(tape.gradient(output, {input}))"
    ),
)
