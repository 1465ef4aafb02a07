"""Definitions that are copied into completed TensorFlow scripts. The worker never imports this module."""

from crashlab_worker.runtimes.python.completion.resources.library.files import create_stub_array


def write_stub_keras_model(path, create_model):
    model = create_model()
    model.compile("sgd", "mse")
    model.save(path)


def write_stub_saved_model(path, create_model, is_callable):
    """Keras 3 saves a model's signature but not its call, so a callable one is saved inside a module."""
    import tensorflow as tf

    model = create_model()
    if not is_callable:
        tf.saved_model.save(model, path)
        return
    module = tf.Module()
    module.model = model
    module.__call__ = tf.function(
        lambda inputs: model(inputs), input_signature=[tf.TensorSpec(model.input_shape)]
    )
    tf.saved_model.save(module, path, signatures=module.__call__.get_concrete_function())


def write_stub_object_checkpoint(path, checkpoint):
    import glob
    import os

    # Only `save` writes the counter that `restore` expects, and it appends that counter to the path.
    prefix = checkpoint.save(path)
    for name in glob.glob(prefix + ".*"):
        os.rename(name, path + name[len(prefix) :])


def initialize_stub_variables(session):
    import tensorflow as tf

    with session.graph.as_default():
        session.run((tf if hasattr(tf, "Session") else tf.compat.v1).global_variables_initializer())


def write_stub_frozen_graph(path, input_names, output_names):
    import tensorflow as tf

    api = tf if hasattr(tf, "Session") else tf.compat.v1
    with tf.Graph().as_default() as graph:
        inputs = [api.placeholder(tf.float32, name=name) for name in input_names] or [tf.ones((1, 1))]
        means = tf.reduce_mean(tf.reshape(inputs[0], [tf.shape(inputs[0])[0], -1, 1]), 1)
        for name in output_names:
            tf.identity(means, name)
    with open(path, "wb") as file:
        file.write(graph.as_graph_def().SerializeToString())


def create_stub_hub_layer():
    """Return a layer that accepts images or text."""
    import tensorflow as tf

    def compute_features(inputs):
        inputs = tf.convert_to_tensor(inputs)
        values = tf.cast(tf.strings.length(inputs) if inputs.dtype == tf.string else inputs, tf.float32)
        means = tf.reduce_mean(values, list(range(1, len(values.shape))))
        return tf.tile(means[:, None], [1, 16])

    return tf.keras.layers.Lambda(compute_features, output_shape=(16,))


def write_stub_weights(path, model):
    if path.endswith((".h5", ".hdf5", ".keras")) and not path.endswith(".weights.h5"):
        model.save(path)
    else:
        model.save_weights(path)


def write_stub_tflite_model(path, input_shape, output_size):
    import numpy as np
    import tensorflow as tf

    kernel = create_stub_array((int(np.prod(input_shape)), output_size))
    function = tf.function(lambda inputs: tf.matmul(tf.reshape(inputs, [-1, len(kernel)]), kernel))
    concrete_function = function.get_concrete_function(tf.TensorSpec((1, *input_shape), tf.float32))
    with open(path, "wb") as file:
        file.write(tf.lite.TFLiteConverter.from_concrete_functions([concrete_function]).convert())


def write_stub_records(path, features, content, compression):
    """`features` maps each name to its type and length. `content` is "png", "jpeg" or a count of raw bytes."""
    import tensorflow as tf

    def create_feature(dtype, length):
        if dtype == "int64":
            return tf.train.Feature(int64_list={"value": create_stub_array((length,), dtype)})
        if dtype == "float32":
            return tf.train.Feature(float_list={"value": create_stub_array((length,), dtype)})
        return tf.train.Feature(bytes_list={"value": [create_bytes()] * length})

    def create_bytes():
        if isinstance(content, int):
            return create_stub_array((content,), "uint8", 0, 63).tobytes()
        pixels = create_stub_array((64, 64, 3), "uint8", 0, 255)
        return getattr(tf.image, "encode_" + content)(pixels).numpy()

    with tf.io.TFRecordWriter(path, compression) as writer:
        for _ in range(64):
            record = {name: create_feature(*feature) for name, feature in features.items()}
            writer.write(tf.train.Example(features={"feature": record}).SerializeToString())


def create_stub_splits(lengths, shape, dtype, high, label_shape, label_dtype, max_label):
    """Return `(x_train, y_train), (x_test, y_test)`, with elements from 0 to `high`."""
    return tuple(
        (
            create_stub_array((length, *shape), dtype, 0, high),
            create_stub_array((length, *label_shape), label_dtype, 0, max_label),
        )
        for length in lengths
    )


def create_stub_tfds(
    feature, shape, class_count, split=None, as_supervised=False, with_info=False, batch_size=None
):
    """Replace `tensorflow_datasets.load`. `feature` is "image" or "text". `shape[0]` is the length."""
    from types import SimpleNamespace

    import tensorflow as tf

    examples = create_stub_array(shape, "uint8", 0, 255)
    if feature == "text":
        examples = ["example text number %d" % number for number in examples]
    labels = create_stub_array(shape[:1], "int64", 0, class_count - 1)
    columns = (examples, labels) if as_supervised else {feature: examples, "label": labels}
    dataset = tf.data.Dataset.from_tensor_slices(columns)
    if batch_size:
        dataset = next(iter(dataset.batch(shape[0]))) if batch_size < 0 else dataset.batch(batch_size)
    names = ("train", "validation", "test")
    if split is None:
        result = dict.fromkeys(names, dataset)
    else:
        result = [dataset] * len(split) if isinstance(split, (list, tuple)) else dataset
    class_names = ["class%d" % index for index in range(class_count)]
    info = SimpleNamespace(
        splits=dict.fromkeys(names, SimpleNamespace(num_examples=shape[0])),
        features={
            feature: SimpleNamespace(shape=shape[1:]),
            "label": SimpleNamespace(
                num_classes=class_count, names=class_names, int2str=class_names.__getitem__
            ),
        },
    )
    return (result, info) if with_info else result


def decode_stub_predictions(predictions, top=5):
    import numpy as np

    return [
        [(str(index), "class%d" % index, row[index]) for index in np.argsort(row)[::-1][:top]]
        for row in np.asarray(predictions)
    ]
