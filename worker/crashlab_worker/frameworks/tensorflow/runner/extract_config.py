"""Prints the config of a saved Keras model. Runs as a script."""

import json

import tensorflow as tf

if __name__ == "__main__":
    with open("extract_config.json") as file:
        model = tf.keras.models.load_model(json.load(file)["model"], compile=False)
    print("extracted_config:", model.to_json())
