"""The errors of loading a checkpoint that does not suit the model or the unpickler."""

import io

import torch

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def create_model(model_name, key=None, shape=()):
    """Return a module of the class `model_name`, with a parameter of `shape` at the dotted path `key`."""
    model = owner = type(model_name, (torch.nn.Module,), {})()
    if key:
        *names, parameter_name = key.split(".")
        for name in names:
            owner.add_module(name, torch.nn.Module())
            owner = getattr(owner, name)
        owner.register_parameter(parameter_name, torch.nn.Parameter(torch.zeros(shape)))
    return model


@rebuilds_error(
    r"size mismatch for {key:name}: copying a param with shape torch\.Size\({saved:shape}\) from checkpoint,"
    r" the shape in current model is torch\.Size\({shape:shape}"
)
def load_resized_parameter(model_name, key, saved, shape):
    create_model(model_name, key, shape).load_state_dict({key: torch.zeros(saved)})


@rebuilds_error(r"Missing key\(s\) in state_dict: \"{key:name}\"")
def load_without_parameter(model_name, key):
    create_model(model_name, key).load_state_dict({})


@rebuilds_error(r"Unexpected key\(s\) in state_dict: \"{key:name}\"")
def load_unknown_parameter(model_name, key):
    create_model(model_name).load_state_dict({key: torch.zeros(())})


@rebuilds_error(r"Unsupported global: GLOBAL {module:name}\.{name:word} was not an allowed global")
def load_restricted_global(module, name):
    """Load a pickle that only refers to the global, which the unpickler rejects before it imports anything."""
    pickle = b"\x80\x02c" + ("%s\n%s\n." % (module, name)).encode()
    torch.load(io.BytesIO(pickle), weights_only=True)
