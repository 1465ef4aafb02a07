"""TensorFlow and Keras: case validation, releases, report rules and crash messages."""
