import tensorflow as tf

print(tf.gather(tf.ones([3, 2]), [7]))
