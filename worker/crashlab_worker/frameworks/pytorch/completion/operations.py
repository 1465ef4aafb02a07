"""How PyTorch's ops and layers are called, for reports without code."""

from crashlab_worker.runtimes.python.completion.generated_cases.table import (
    OperationSignature,
    OperationTable,
)

_FUNCTIONAL = "torch.nn.functional"
_RECURRENT = "input_size hidden_size num_layers? batch_first? bidirectional? dropout? proj_size? | input"
_SIGNATURES = (
    (r"conv(?:_transpose)?[123]d", _FUNCTIONAL, "input weight stride? padding? dilation? groups?"),
    (r"max_pool[123]d", _FUNCTIONAL, "input kernel_size stride? padding? dilation? ceil_mode?"),
    (r"avg_pool[123]d", _FUNCTIONAL, "input kernel_size stride? padding? ceil_mode? divisor_override?"),
    (r"adaptive_(?:max|avg)_pool[123]d", _FUNCTIONAL, "input output_size"),
    (r"linear", _FUNCTIONAL, "input weight"),
    (r"embedding(?:_bag)?", _FUNCTIONAL, "indices weight"),
    (r"cross_entropy|nll_loss|multi_margin_loss", _FUNCTIONAL, "input target ignore_index? reduction?"),
    (r"(?:log_)?softmax", _FUNCTIONAL, "input dim"),
    (r"interpolate", _FUNCTIONAL, "input size= mode? align_corners?"),
    (r"grid_sample", _FUNCTIONAL, "input grid mode? padding_mode? align_corners?"),
    (r"pad", _FUNCTIONAL, "input pad mode?"),
    (r"pixel_shuffle", _FUNCTIONAL, "input upscale_factor"),
    (r"pixel_unshuffle", _FUNCTIONAL, "input downscale_factor"),
    (r"group_norm|(?:native_)?channel_shuffle", _FUNCTIONAL, "input groups"),
    (r"layer_norm", _FUNCTIONAL, "input normalized_shape"),
    (r"scaled_dot_product_attention", _FUNCTIONAL, "query key value is_causal?"),
    (r"gather|index_select", "torch", "input dim index"),
    (r"scatter(?:_add)?", "torch", "input dim index src"),
    (r"topk|kthvalue", "torch", "input k dim?"),
    (r"matmul|b?mm|dot|cdist|div|fmod|remainder|floor_divide", "torch", "input other"),
    (r"cumsum|cumprod|unsqueeze", "torch", "input dim"),
    (r"reshape", "torch", "input shape"),
    (r"permute", "torch", "input dims"),
    (
        r"Conv(?:Transpose)?[123]d",
        "torch.nn",
        "in_channels out_channels kernel_size stride? padding? dilation? groups? | input",
    ),
    (r"MaxPool[123]d", "torch.nn", "kernel_size stride? padding? dilation? ceil_mode? | input"),
    (r"AvgPool[123]d", "torch.nn", "kernel_size stride? padding? ceil_mode? | input"),
    (r"Adaptive(?:Max|Avg)Pool[123]d", "torch.nn", "output_size | input"),
    (r"(?:Batch|Instance)Norm[123]d", "torch.nn", "num_features | input"),
    (r"(?:Reflection|Replication|Zero)Pad[123]d", "torch.nn", "padding | input"),
    (r"GroupNorm", "torch.nn", "num_groups num_channels | input"),
    (r"LayerNorm", "torch.nn", "normalized_shape | input"),
    (r"Linear", "torch.nn", "in_features out_features | input"),
    (r"LSTM", "torch.nn", f"{_RECURRENT} [hidden_state,cell_state]"),
    (r"GRU|RNN", "torch.nn", f"{_RECURRENT} [hidden_state]"),
    (r"LSTMCell", "torch.nn", "input_size hidden_size | input [hidden_state,cell_state]"),
    (r"(?:GRU|RNN)Cell", "torch.nn", "input_size hidden_size | input [hidden_state]"),
    (r"Embedding(?:Bag)?", "torch.nn", "num_embeddings embedding_dim padding_idx? | indices"),
    (r"MultiheadAttention", "torch.nn", "embed_dim num_heads batch_first? | query key value"),
    (r"TransformerEncoderLayer", "torch.nn", "d_model nhead batch_first? | input"),
    (r"PixelShuffle", "torch.nn", "upscale_factor | input"),
    (r"CrossEntropyLoss|NLLLoss|MultiMarginLoss", "torch.nn", "ignore_index? reduction? | input target"),
)

OPERATION_TABLE = OperationTable(
    imports=("import torch",),
    aliases=(("torch", "torch"), ("nn", "torch.nn"), ("F", _FUNCTIONAL), ("Tensor", "torch.Tensor")),
    signatures=[OperationSignature(*fields) for fields in _SIGNATURES],
    function_namespaces=("torch", _FUNCTIONAL, "torch.linalg", "torch.fft", "torch.special"),
    layer_namespaces=("torch.nn",),
    layer_conversion_format="{layer}.to(torch.{dtype})",
    gradient_format="output = {call}\n(output[0] if isinstance(output, tuple) else output).sum().backward()",
)
