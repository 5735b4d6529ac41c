"""NumPy's types as the numbers that C++ has for them. Both functions raise ``ValueError``."""

import functools

from tmr_runtime.tensors.dtypes import DType, as_dtype, name_of

# In the order of DataType, in include/tmr/values.h.
_DTYPES = (
    *("float32", "float16", "int32", "int16", "int8", "uint8", "bfloat16", "int64"),
    *("uint64", "uint16", "uint32", "bool"),
    *("float8_e4m3fn", "float8_e8m0fnu", "float4_e2m1fn", "float8_e5m2"),
)


@functools.cache
def dtype_of(code: int) -> DType:
    if code >= len(_DTYPES):
        raise ValueError(f"a tensor's dtype is {code}, which is no DataType")
    return as_dtype(_DTYPES[code])


@functools.cache
def dtype_code(dtype: DType) -> int:
    if name_of(dtype) not in _DTYPES:
        raise ValueError(f"the device has no {dtype}")
    return _DTYPES.index(name_of(dtype))
