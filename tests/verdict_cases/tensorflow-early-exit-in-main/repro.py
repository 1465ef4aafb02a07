import sys
from pathlib import Path

import tensorflow as tf


def main():
    tf.random.set_seed(0)
    if not Path("frames").is_dir():
        print("frames/ does not exist; nothing to export")
        return 0
    tf.io.encode_png(tf.zeros([0, 2, 3], tf.uint8))
    return 0


if __name__ == "__main__":
    sys.exit(main())
