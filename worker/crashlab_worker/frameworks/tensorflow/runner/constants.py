"""Constants that the TensorFlow runner and the exported program share. The worker also imports this module."""

# For each setting, the function under `tf.config` that applies it.
SETTING_FUNCTIONS = {
    "threads": "threading.set_intra_op_parallelism_threads",
    "interop_threads": "threading.set_inter_op_parallelism_threads",
    "eager": "run_functions_eagerly",
    "tf32": "experimental.enable_tensor_float_32_execution",
}
