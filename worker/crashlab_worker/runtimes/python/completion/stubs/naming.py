"""Patterns that infer the value of a variable or attribute from its conventional name."""

import re


def _compile_names(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


OUTPUT_SINK = _compile_names(
    r"_?log(?:ger|ging)?|plt|pyplot|sns|fig|ax(?:es)?|wandb|mlflow|(?:\w+_)?(?:writer|logger|meter)|pbar"
    r"|progress\w*|display|(?:plot|show|print|log|visuali[sz]e|save|draw|report)(?:_\w+)?|imshow|SummaryWriter"
)
CONFIG = _compile_names(r"(?:\w+_)?(?:args|opts?|options|h?params|cfg|conf|config|settings|flags)|self|hps?")
MODEL = _compile_names(
    r"\w*(?:model|net|network|classifier|encoder|decoder|generator|discriminator|backbone|cnn|rnn|mlp)\d*"
    r"|model_\w+|m|module|clf|teacher|student|policy"
)
LAYER = _compile_names(
    r"\w*(?:layer|block|conv|norm|pool|linear|attention|attn|dropout|head|proj)\w*|(?:fc|bn|ln)\d*"
)
OPTIMIZER = _compile_names(r"\w*optim(?:i[sz]er)?\w{0,2}")
LOSS = _compile_names(r"\w*(?:criterion|loss_?(?:fn|func|function|object))\w*|loss")
TOKENIZER = _compile_names(r"\w*tokenizer")
SESSION = _compile_names(r"\w*sess(?:ion)?")
LOADER = _compile_names(r"\w*(?:loader|batches|_dl|_gen|_iter)|dl")
DATASET = _compile_names(r"\w*(?:dataset|trainset|testset|_set|_ds)|ds")
PATH = _compile_names(r"\w*(?:path|dir|directory|folder|file|filename|fname|root|checkpoint|ckpt)")
TEXT = _compile_names(r"(?:\w+_)?(?:name|text|prompt|sentence|title|prefix|suffix|tag|message|string|url)")
TEXTS = _compile_names(r"(?:\w+_)?(?:names|texts|prompts|sentences|words|paths|files)")
SHAPE = _compile_names(r"(?:\w+_)?shape")
FLAG = _compile_names(
    r"(?:is|use|has|do|no|with|enable|return)_\w+|bias|shuffle|training|trainable|verbose|debug|affine|inplace"
    r"|bidirectional|batch_first|keepdims?|requires_grad|ceil_mode|align_corners|pin_memory|drop_last|amp|cuda"
)
LABEL = _compile_names(r"(?:\w+_)?(?:y|ys|labels?|targets?|gt)\d?|(?:y|labels?|targets?)_\w+|(?:train|test)y")
INDEX = _compile_names(r"(?:\w+_)?(?:ids|tokens|indices|index|idxs?|inds)")
MASK = _compile_names(r"\w*masks?")
IMAGE = _compile_names(r"(?:\w+_)?(?:images?|imgs?|pictures?|frames?|pixel_values)(?:_\w+|\d)?")
SEQUENCE = _compile_names(r"(?:\w+_)?(?:seqs?|sequences?|hidden_states|embeddings|query|key|value)|[qkv]")
DATA = _compile_names(
    r"xs?\d?|x_\w+|\w+_x|(?:train|test)x|(?:\w+_)?(?:inputs?|inp|data|features|feats?|tensor|batch|samples?|arr|array"
    r"|matrix|logits|weights?|outputs?|preds?|grads?|values|scores|probs|points|audio|waveform)\d?"
)

TENSOR_ATTRIBUTE = re.compile(
    r"shape|ndim|dim|numel|view|reshape|permute|transpose|T|(?:un)?squeeze|flatten|sum|mean|std|abs|pow|exp|sqrt"
    r"|(?:arg)?(?:max|min)|astype|numpy|item|tolist|detach|clone|contiguous|backward|grad|long|expand\w*|softmax"
    r"|log_softmax|matmul|mm|dot|clamp|type_as|requires_grad_?|to_sparse\w*|at|new_\w+|\w*[a-z]_"
)
WEAK_TENSOR_ATTRIBUTE = re.compile(r"size|dtype|device|to|cuda|cpu|float|double|half|bfloat16|data")
MODEL_ATTRIBUTE = re.compile(
    r"(?:named_)?(?:parameters|modules|children)|eval|forward|fit|fit_generator|predict\w*|evaluate|compile|summary"
    r"|train_on_batch|layers|trainable_(?:variables|weights)|(?:save|load|get|set)_weights|load_state_dict"
)
PROTO_ATTRIBUTE = re.compile(r"SerializeToString|opset_import|ir_version")
OPTIMIZER_ATTRIBUTE = re.compile(r"zero_grad|apply_gradients|minimize|param_groups")
SESSION_ATTRIBUTE = re.compile(r"get_inputs|get_outputs|run_with_iobinding|io_binding")
DATASET_ATTRIBUTE = re.compile(r"batch|map|prefetch|take|cache|padded_batch|as_numpy_iterator|element_spec")
TEXT_ATTRIBUTE = re.compile(r"format|startswith|endswith|lower|upper|strip|replace")
LIST_ATTRIBUTE = re.compile(r"append|extend")
MAPPING_ATTRIBUTE = re.compile(r"items|keys|get|setdefault")

# The shared size that a name denotes.
SIZE_NAMES = {
    "batch": _compile_names(r"(?:\w+_)?batch_?size|batch_n|n_batch|bs|bsz|b|n|(?:n|num)_?samples"),
    "classes": _compile_names(
        r"(?:n|nb|num)_?(?:class(?:es)?|labels|outputs)|out(?:put)?_(?:size|dim|features)"
    ),
    "channels": _compile_names(r"(?:in|input|n|num)_?(?:channels?|chans|ch|planes)|channels|c|c_?in|nc"),
    "extent": _compile_names(
        r"(?:img|image|input)_?(?:height|width|rows|cols)|(?:img|image)_?size|height|width|h|w"
    ),
    "length": _compile_names(
        r"(?:max_)?(?:seq|sequence)_?(?:len|length)|max_?len(?:gth)?|time_?steps|length|t"
    ),
    "features": _compile_names(
        r"in(?:put)?_(?:size|dim|features)|(?:n|num)_?(?:features|inputs)|feature_\w+"
    ),
    "hidden": _compile_names(
        r"(?:n_?)?(?:hidden|hid|emb|embed|embedding|latent)(?:_?(?:size|dim|units))?|d_model"
    ),
    "vocabulary": _compile_names(r"\w*vocab\w*(?:size|len)|(?:n|num)_(?:vocab|embeddings|tokens|words)"),
}
# Equally valid values of a scalar.
SCALAR_VALUES = tuple(
    (_compile_names(pattern), sources)
    for pattern, sources in (
        (r"\w*(?:kernel|filter)_?size|ksize|k", ("3", "1")),
        (r"pool_?size", ("2", "1")),
        (r"strides?|dilation(?:_rate)?|(?:\w+_)?(?:interval|freq|every)", ("1", "2")),
        (r"pad(?:ding)?", ("1", "0")),
        (r"groups|world_size|autotune", ("1",)),
        (
            r"(?:\w+_)?rank|gpu(?:_id)?|(?:num|n)_?workers|workers|start_\w+|i|j|(?:batch_)?idx|epoch|step",
            ("0",),
        ),
        (r"axis|dim", ("1", "0")),
        (r"\w*seed", ("0", "1")),
        (r"(?:n|num)_?heads?", ("2", "4")),
        (r"\w*(?:epochs?|layers|steps|iters|iterations)", ("2", "1")),
        (r"(?:\w+_)?(?:lr|learning_rate)|weight_decay|wd", ("0.001", "0.01")),
        (r"eps(?:ilon)?|[ar]?tol", ("1e-05", "0.0001")),
        (
            r"\w*(?:dropout|rate|ratio|prob|split|threshold)|p|momentum|alpha|beta\d?|gamma|std|mean",
            ("0.5", "0.25"),
        ),
        (r"temperature|scale|\w*factor", ("1.0", "2.0")),
        (r"activation", ("'relu'", "'tanh'")),
        (r"reduction", ("'mean'", "'sum'")),
        (r"callbacks|metrics", ("[]",)),
        (r"(?:\w+_)?kwargs", ("{}",)),
        (
            r"(?:num|n|nb|max|min)_\w+|\w+_(?:size|dim|count|channels|features|len)|units|filters|size",
            ("8", "4"),
        ),
    )
)
