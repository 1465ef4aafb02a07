"""Constants that the ONNX Runtime runner and the exported program share. The worker also imports this module."""

OPTIMIZATION_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
SESSION_OPTIONS = {
    "threads": "intra_op_num_threads",
    "interop_threads": "inter_op_num_threads",
    "memory_arena": "enable_cpu_mem_arena",
    "memory_pattern": "enable_mem_pattern",
    "graph_optimization": "graph_optimization_level",
    "parallel": "execution_mode",
}
# Larger weights repeat this many values, since generating all of them takes several times the weight's size.
MAX_RANDOM_VALUE_COUNT = 65_521
# Integer weights are nonzero, since a generated zero divisor would cause a false crash.
INTEGER_WEIGHT_RANGE = (1, 3)
FLOAT_WEIGHT_RANGE = (0, 0.1)
