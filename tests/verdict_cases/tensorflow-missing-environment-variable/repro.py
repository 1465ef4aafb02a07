import os

import tensorflow as tf

image = tf.zeros([4, 2, 3], tf.uint8)
tf.io.encode_png(image[: int(os.environ["CROP_HEIGHT"])])
