import multiprocessing


def gather_rows():
    import tensorflow as tf

    print(tf.gather(tf.ones([3, 2]), [7]))


if __name__ == "__main__":
    process = multiprocessing.get_context("spawn").Process(target=gather_rows)
    process.start()
    process.join()
