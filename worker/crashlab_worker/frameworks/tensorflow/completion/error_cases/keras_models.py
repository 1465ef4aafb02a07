"""The errors that Keras raises for the inputs, labels and arguments of layers and models."""

import ast

import tensorflow as tf

from crashlab_worker.frameworks.tensorflow.completion.error_cases.graphs import create_array
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def create_tensor(shape):
    """Return a symbolic tensor if `shape` has an unknown dimension."""
    if None in shape:
        return tf.keras.Input(shape[1:], batch_size=shape[0])
    return tf.constant(create_array(shape))


def create_model(shape, input_name=None, output_name=None):
    """Return a model that maps an input of `shape`, without the batch, to an output of that shape."""
    inputs = tf.keras.Input(shape, name=input_name)
    return tf.keras.Model(inputs, tf.keras.layers.Dense(shape[-1] or 1, name=output_name)(inputs))


def fit_model(model, loss, input_shape, label_shape):
    """A batch size of None gives batches of different sizes, so that the traced batch size is unknown."""
    model.compile("sgd", loss)
    example_count = input_shape[0] or 3
    inputs, labels = [create_array((example_count, *shape[1:])) for shape in (input_shape, label_shape)]
    model.fit(inputs, labels, batch_size=input_shape[0] or 2, verbose=0)


def call_layer(name, input_shape, **requirements):
    layer = tf.keras.layers.Activation("linear", name=name)
    layer.input_spec = tf.keras.layers.InputSpec(**requirements)
    print(layer(create_tensor(input_shape)))


@rebuilds_error(
    r"of layer \W?{layer:name}\W? is incompatible with the layer: :? expected (?P<requirement>(?:min_)?ndim)="
    r"{rank:int}, found ndim={actual_rank:int}(?:\. Full shape received: {shape:shape})?"
)
def call_layer_with_rank(layer, requirement, rank, actual_rank, shape=None):
    call_layer(layer, (None,) * actual_rank if shape is None else shape, **{requirement: rank})


@rebuilds_error(
    r"layer \W?{layer:name}\W? (?:is incompatible with the layer)?: expected shape={expected:shape}, "
    r"found shape={shape:shape}"
)
def call_layer_with_shape(layer, expected, shape):
    call_layer(layer, shape, shape=expected)


@rebuilds_error(
    r"of layer \W?{layer:name}\W? is incompatible with the layer: expected axis {axis:int} of input shape to have "
    r"value {size:int},? but received input with shape {shape:shape}"
)
def call_layer_with_size(layer, axis, size, shape):
    call_layer(layer, shape, axes={axis: size})


@rebuilds_error(
    r"Layer \W?{layer:name}\W? expects {expected:int} input\S{0,3}, but it received {actual:int} input"
)
def call_model_with_inputs(layer, expected, actual):
    inputs = [tf.keras.Input((1,)) for _ in range(expected)]
    model = tf.keras.Model(inputs, [tf.keras.layers.Dense(1)(tensor) for tensor in inputs], name=layer)
    print(model([create_tensor((1, 1)) for _ in range(actual)]))


@rebuilds_error(r"Expected shape {expected:shape}, but input has incompatible shape {shape:shape}")
def call_model_with_shape(expected, shape):
    print(create_model(expected[1:]).predict(create_array(shape)))


@rebuilds_error(
    r"Concatenate layer requires inputs with matching shapes[^\[]{1,90}\[{first:shape}, {second:shape}\]"
)
def concatenate_layers(first, second):
    print(tf.keras.layers.Concatenate()([create_tensor(first), create_tensor(second)]))


@rebuilds_error(
    r"(?:Inputs have incompatible shapes\. Received shapes|Operands could not be broadcast together with shapes) "
    r"{first:shape} (?:and )?{second:shape}"
)
def add_layers(first, second):
    print(tf.keras.layers.Add()([create_tensor((None, *first)), create_tensor((None, *second))]))


@rebuilds_error(
    r"ValueError: Shapes {labels:shape} and {outputs:shape} are incompatible",
    r"Received: target\.shape={labels:shape}, output\.shape={outputs:shape}",
)
def fit_categorical_labels(labels, outputs):
    loss = "binary_crossentropy" if outputs[-1] == 1 else "categorical_crossentropy"
    fit_model(create_model(outputs[1:]), loss, outputs, labels)


@rebuilds_error(
    r"logits and labels must have the same shape(?:, received)? \({outputs:shape} vs {labels:shape}\)"
)
def fit_binary_labels(outputs, labels):
    loss = tf.keras.losses.BinaryCrossentropy(from_logits=True)
    fit_model(create_model(outputs[1:]), loss, outputs, labels)


@rebuilds_error(
    r"Error when checking (?:model )?(?P<role>input|target): expected {layer:name} to have "
    r"(?:shape {expected:shape}|{rank:int} dimensions,) but got array with shape {actual:shape}"
)
def fit_arrays(role, layer, actual, expected=(), rank=None):
    """The message has shapes without the batch, or else `rank` and a shape with the batch."""
    expected, actual = ((1,) * (rank - 1), actual) if rank else (expected, (1, *actual))
    valid_shape = (actual[0], *expected)
    if role == "input":
        fit_model(create_model(expected, input_name=layer), "mse", actual, valid_shape)
    else:
        fit_model(create_model(expected, output_name=layer), "mse", valid_shape, actual)


@rebuilds_error(r"Data cardinality is ambiguous[^\d]{1,120}{input_count:int} '?y'? sizes: {label_count:int}")
def fit_examples(input_count, label_count):
    model = create_model((1,))
    model.compile("sgd", "mse")
    model.fit(create_array((input_count, 1)), create_array((label_count, 1)), verbose=0)


@rebuilds_error(r"Unrecognized keyword arguments passed to {layer:word}: (?P<arguments>\{[^{}\n]{1,300}\})")
def construct_layer(layer, arguments):
    layer_class = getattr(tf.keras.layers, layer)
    code, defaults = layer_class.__init__.__code__, layer_class.__init__.__defaults__ or ()
    required_count = code.co_argcount - 1 - len(defaults)
    layer_class(*[1] * required_count, **ast.literal_eval(arguments))
