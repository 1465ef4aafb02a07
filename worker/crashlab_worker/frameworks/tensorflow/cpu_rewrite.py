"""Rules that rewrite a TensorFlow GPU script for the CPU."""

from crashlab_worker.runtimes.python.cpu_rewrite import NO_OP, build_call_rule, build_string_rule

RULES = (
    build_string_rule({r"(?i)(.*[/:])?gpu:(?:\d+|\{.*\})": r"\1CPU:0", r"GPU": "CPU"}),
    build_call_rule(
        {
            r"[\w.]+\.set_(?:memory_growth|visible_devices|(?:logical|virtual)_device_configuration)": NO_OP,
            r"[\w.]+\.test\.(?:is_gpu_available|is_built_with_cuda|is_built_with_gpu_support)": "True",
            r"[\w.]+\.test\.gpu_device_name": '"/device:CPU:0"',
        }
    ),
)
