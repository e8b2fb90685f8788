"""The element types of the kernel language."""

# NumPy's and PyTorch's name for each type.
DTYPE_NAMES = {
    "bool": "bool",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
    "u64": "uint64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
}
NOT_IN_NUMPY = ("bf16", "e4m3", "e5m2")  # the package ml_dtypes has them, and float32 holds them exactly
FLOATS = ("f16", "f32", "f64", *NOT_IN_NUMPY)


def integer_limits(dtype: str) -> tuple[int, int]:
    count = 1 << int(dtype[1:])
    return (0, count - 1) if dtype.startswith("u") else (-count // 2, count // 2 - 1)
