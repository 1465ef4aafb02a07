import tensorflow as tf

print(tf.raw_ops.ConjugateTranspose(x=tf.ones([2, 2]), perm=[-1, 0]))
