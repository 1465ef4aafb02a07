"""Replaces downloads from scikit-learn and Hugging Face with random data and random weights."""

from .files import create_stub_array


def create_stub_bunch(row_count, feature_count, class_count, return_X_y=False):  # noqa: N803
    """Return a scikit-learn dataset. With a `class_count` of 0, the targets are continuous."""
    from sklearn.utils import Bunch

    data = create_stub_array((row_count, feature_count), "float64")
    target = create_stub_array(
        (row_count,), "int64" if class_count else "float64", 0, max(class_count - 1, 1)
    )
    names = ["feature%d" % index for index in range(feature_count)]
    return (data, target) if return_X_y else Bunch(data=data, target=target, feature_names=names)


def create_stub_table(columns, row_count, split=None):
    """Return what `datasets.load_dataset` does. `columns` is as for `write_stub_csv`."""
    import datasets

    def create_column(kind):
        if kind in ("float", "label"):
            return create_stub_array((row_count,), "float32" if kind == "float" else "int64").tolist()
        return [kind.format(index) for index in range(row_count)]

    table = datasets.Dataset.from_dict({name: create_column(kind) for name, kind in columns.items()})
    if split:
        return table if isinstance(split, str) else [table] * len(split)
    return datasets.DatasetDict(train=table, validation=table, test=table)


def create_stub_config(pretrained_class, name, **options):
    """Return a small configuration of the architecture that `pretrained_class` or the model's `name` denotes."""
    import re

    import transformers

    def normalize_name(text):
        return re.sub(r"[^a-z0-9]", "", str(text).lower())

    config_class = getattr(pretrained_class, "config_class", None)
    if issubclass(pretrained_class, transformers.PretrainedConfig):
        config_class = pretrained_class
    if config_class is None:
        model_types = [
            key for key in transformers.CONFIG_MAPPING if normalize_name(key) in normalize_name(name)
        ]
        task = re.search("CausalLM|Seq2SeqLM|Image|$", pretrained_class.__name__).group()
        default_type = {"CausalLM": "gpt2", "Seq2SeqLM": "t5", "Image": "vit", "": "bert"}[task]
        config_class = transformers.CONFIG_MAPPING[max(model_types, key=len, default=default_type)]
    defaults = config_class().to_dict()
    layer_pattern = r"num_(hidden_|decoder_)?layers|n_layers?|(en|de)coder_layers"
    sizes = {key: 2 for key, value in defaults.items() if re.fullmatch(layer_pattern, key) and value}
    # Code often assumes the width of a base model, so only larger ones are narrowed.
    if (defaults.get("hidden_size") or 0) > 1024:
        narrow_sizes = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64}
        narrow_sizes.update(num_attention_heads=4, num_key_value_heads=4)
        sizes.update({key: size for key, size in narrow_sizes.items() if key in defaults})
    return config_class(**dict(sizes, **options))


def create_stub_transformer(model_class, name, config=None, **options):
    """Return a `model_class` with random weights, in evaluation mode as from `from_pretrained`."""
    dtype = options.pop("torch_dtype", None) or options.pop("dtype", None)
    config = config or create_stub_config(model_class, name, **options)
    is_auto_class = "AutoModel" in model_class.__name__
    model = model_class.from_config(config) if is_auto_class else model_class(config)
    if dtype is not None and not isinstance(dtype, str):
        model = model.to(dtype)
    return model.eval() if hasattr(model, "eval") else model


def create_stub_tokenizer(name):
    """Return a tokenizer with one token for each printable ASCII character."""
    import string

    import tokenizers
    import transformers

    roles = ("pad", "unk", "bos", "eos", "cls", "sep", "mask")
    special_tokens = {role + "_token": "[%s]" % role.upper() for role in roles}
    tokens = [*special_tokens.values(), *string.printable]
    model = tokenizers.models.BPE({token: index for index, token in enumerate(tokens)}, [], unk_token="[UNK]")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(model),
        name_or_path=str(name),
        model_max_length=512,
        model_input_names=["input_ids", "attention_mask"],
        **special_tokens,
    )


def create_stub_image_processor(name):
    import transformers

    return transformers.ViTImageProcessor()


def create_stub_pipeline(task, name, model_class_name):
    import transformers

    model = create_stub_transformer(getattr(transformers, model_class_name), name)
    return transformers.pipeline(task, model=model, tokenizer=create_stub_tokenizer(name))
