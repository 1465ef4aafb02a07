"""A warm-up job that initialises TensorFlow's devices and its kernel and optimizer pass registries."""

import numpy as np
import tensorflow as tf

from .models import import_keras


def train_warmup_model() -> None:
    # TensorFlow 1 cannot enable eager execution for an op job after it has built a graph.
    if not tf.executing_eagerly():
        return
    keras = import_keras()
    layers = keras.layers
    # Registries are initialised per op, so the model uses the most common layers.
    image_layers = [
        layers.Conv2D(2, 2, activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(),
    ]
    vector_layers = [layers.Flatten(), layers.Dropout(0.5), layers.Dense(2, activation="softmax")]
    model = keras.Sequential([keras.Input((4, 4, 1)), *image_layers, *vector_layers])
    model.compile("sgd", "mse")
    model.train_on_batch(np.ones((2, 4, 4, 1), "float32"), np.ones((2, 2), "float32"))
    # Reset the counters that generate default layer names.
    keras.backend.clear_session()
