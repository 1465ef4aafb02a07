"""Stubs for the files that TensorFlow and Keras read and for what they download."""
