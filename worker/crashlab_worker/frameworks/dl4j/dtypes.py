"""Conversion between crashlab's dtype names and ND4J's `DataType` names."""

# The ND4J name of any other dtype is its upper-case form.
_ND4J_NAMES = {
    "float16": "HALF",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "int8": "BYTE",
    "int16": "SHORT",
    "int32": "INT",
    "int64": "LONG",
    "uint8": "UBYTE",
}


def to_nd4j_dtype(dtype: str | None) -> str | None:
    return dtype and _ND4J_NAMES.get(dtype, dtype.upper())


def from_nd4j_dtype(name: str) -> str:
    return next((dtype for dtype, nd4j_name in _ND4J_NAMES.items() if nd4j_name == name), name.lower())
