import tensorflow as tf

try:
    image = tf.io.decode_png(tf.io.read_file("frame-0001.png"))
    tf.io.encode_png(image[:0])
except tf.errors.OpError as error:
    print("skipping frame:", error.message)
