import tensorflow as tf


class EncodeTest(tf.test.TestCase):
    def test_empty_image(self):
        if not tf.config.list_physical_devices("TPU"):
            self.skipTest("no TPU is attached")
        tf.io.encode_png(tf.zeros([0, 2, 3], tf.uint8))


if __name__ == "__main__":
    tf.test.main()
