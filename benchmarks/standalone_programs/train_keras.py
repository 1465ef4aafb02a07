"""Trains a Keras model. Arguments: the config path, the input shape and the step count."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

model = tf.keras.models.model_from_json(Path(sys.argv[1]).read_text())
model.compile("sgd", "mse")
features = np.random.rand(*map(int, sys.argv[2].split(","))).astype("float32")
for _ in range(int(sys.argv[3])):
    model.train_on_batch(features, np.zeros((len(features), *model.output_shape[1:]), "float32"))
print("trained")
