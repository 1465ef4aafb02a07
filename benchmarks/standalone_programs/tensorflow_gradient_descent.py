"""Aborts on a failed check, because the gradient is float64 and the variable is float32."""

import tensorflow as tf

weights, gradient = tf.Variable([1.0]), tf.constant([1.0], tf.float64)
tf.raw_ops.ResourceApplyGradientDescent(var=weights.handle, alpha=gradient[0], delta=gradient)
