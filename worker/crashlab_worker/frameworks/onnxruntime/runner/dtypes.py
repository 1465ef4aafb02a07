"""NumPy dtype names by ONNX element type number. The worker also imports this module."""

DTYPES = {
    **dict(enumerate(("float32", "uint8", "int8", "uint16", "int16", "int32", "int64"), 1)),
    **dict(enumerate(("bool", "float16", "float64", "uint32", "uint64"), 9)),
}
# The dtypes of weights that can be filled randomly. Wider integers are indices, which cannot.
WEIGHT_DTYPES = {number: name for number, name in DTYPES.items() if "float" in name or name.endswith("int8")}
