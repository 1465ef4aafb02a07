"""Constants that the PyTorch runner and the exported program share. The worker also imports this module."""

# For each setting, the modules under `torch.backends` and their attributes.
BACKEND_FLAGS = {
    "onednn": [("mkldnn", "enabled")],
    "cudnn": [("cudnn", "enabled")],
    "cudnn_benchmark": [("cudnn", "benchmark")],
    "tf32": [("cudnn", "allow_tf32"), ("cuda.matmul", "allow_tf32")],
}
# For each setting, the function in `torch` that applies it.
SETTING_FUNCTIONS = {
    "threads": "set_num_threads",
    "interop_threads": "set_num_interop_threads",
    "deterministic": "use_deterministic_algorithms",
}
# Keys of a Hugging Face config that load remote code, or that the case's settings replace.
IGNORED_CONFIG_KEYS = (
    "dtype",
    "torch_dtype",
    "auto_map",
    "custom_pipelines",
    "quantization_config",
    "attn_implementation",
    "_attn_implementation",
)
# The number of sequences that each layer takes. A single input is repeated, which gives self-attention.
SEQUENCE_INPUT_COUNTS = {
    "MultiheadAttention": 3,
    "Transformer": 2,
    "TransformerDecoder": 2,
    "TransformerDecoderLayer": 2,
}
