"""The worker's TensorFlow and Keras support."""
