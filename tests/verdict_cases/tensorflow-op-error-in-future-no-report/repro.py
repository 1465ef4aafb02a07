from concurrent.futures import ThreadPoolExecutor, wait

import tensorflow as tf


def invert_matrix(scale):
    return tf.linalg.inv(scale * tf.eye(2))


with ThreadPoolExecutor(2) as executor:
    wait([executor.submit(invert_matrix, scale) for scale in (1.0, 0.0)])
