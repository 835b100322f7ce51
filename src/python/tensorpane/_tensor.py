"""Tensor: someone else's memory, which any framework can take."""

import operator
from collections.abc import Iterable
from typing import Any

from . import _core

# A tp_tensor: pointer, dtype, device, device index, shape, strides.
Fields = tuple[int, int, int, int, tuple[int, ...], tuple[int, ...]]
CPU, CUDA, MOST_AXES = 1, 2, 8

# In the order of tp_dtype: the name, the size, and the array interface's code if it has one.
DTYPES = (
    ("", 0, ""), ("bool", 1, "b1"), ("int8", 1, "i1"), ("int16", 2, "i2"), ("int32", 4, "i4"), ("int64", 8, "i8"),
    ("uint8", 1, "u1"), ("uint16", 2, "u2"), ("uint32", 4, "u4"), ("uint64", 8, "u8"), ("float16", 2, "f2"),
    ("bfloat16", 2, ""), ("float32", 4, "f4"), ("float64", 8, "f8"), ("float8_e4m3fn", 1, ""), ("float8_e5m2", 1, ""),
    ("complex64", 8, "c8"), ("complex128", 16, "c16"),
)  # fmt: skip
_NUMBERS = {key: number for number, (name, _, code) in enumerate(DTYPES) for key in (name, code) if key}


def dtype_number(dtype: object) -> int:
    """From a name, an array interface's code, or any framework's dtype."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if (number := _NUMBERS.get(name.lstrip("<|="))) is None:
        raise TypeError(f"the dtype {name} is not supported; there are {', '.join(row[0] for row in DTYPES[1:])}")
    return number


def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def stream_handle(stream: Any) -> int:
    """From an integer, or a PyTorch, CuPy or Numba stream."""
    if type(stream) is int and stream >= 0:
        return stream
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = next((getattr(stream, name) for name in ("cuda_stream", "ptr", "handle") if hasattr(stream, name)), stream)
    if not isinstance(handle := getattr(handle, "value", handle), int) or handle < 0:
        raise TypeError(f"stream is {stream!r}; expected a CUDA stream, or its handle as an integer")
    return handle


class Tensor:
    """A view of memory that it keeps alive, as `from_dlpack` and `from_pointer` return it.

    Any framework takes it with no copy, by DLPack or an array interface."""

    __slots__ = ("__weakref__", "_fields", "_owner", "_readonly", "_stream")

    def __init__(self, fields: Fields, owner: object, readonly: bool, stream: int | None = None) -> None:
        shape, strides = fields[4:]
        if 1 in shape:  # the stride of such an axis means nothing, and some consumers would take it for a gap
            strides = tuple(
                usual if size == 1 else stride
                for size, stride, usual in zip(shape, strides, contiguous_strides(shape), strict=True)
            )
        self._fields: Fields = (*fields[:5], strides)
        self._owner = owner
        self._readonly = readonly
        self._stream = stream  # on which its contents are ready, if that is known

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        return self._fields[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._fields[4]

    @property
    def strides(self) -> tuple[int, ...]:
        """The stride of each axis, in elements."""
        return self._fields[5]

    @property
    def dtype(self) -> str:
        """The name of the elements' type, such as "float32"."""
        return DTYPES[self._fields[1]][0]

    @property
    def device(self) -> str:
        """Where the memory is: "cpu" or "cuda:N"."""
        return f"cuda:{self._fields[3]}" if self._fields[2] == CUDA else "cpu"

    @property
    def readonly(self) -> bool:
        """Whether the memory must not be written."""
        return self._readonly

    def __repr__(self) -> str:
        return f"tensorpane.Tensor(shape={self.shape}, dtype={self.dtype}, device={self.device})"

    def view_as_real(self) -> "Tensor":
        """The same memory as floats, with a last axis for the real and the imaginary part."""
        if (part := {"complex64": "float32", "complex128": "float64"}.get(self.dtype)) is None:
            raise TypeError(f"view_as_real needs complex64 or complex128, and this is {self.dtype}")
        strides = (*(2 * stride for stride in self.strides), 1)
        fields = (self.ptr, dtype_number(part), *self._fields[2:4], (*self.shape, 2), strides)
        return Tensor(fields, self._owner, self._readonly, self._stream)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._fields[2], max(self._fields[3], 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        versioned = max_version is not None and max_version[0] >= 1
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a tensorpane.Tensor is a view, and is never copied")
        if self._readonly and not versioned:
            raise BufferError("the tensor is read-only, which only a versioned DLPack capsule can say")
        if self._fields[2] == CUDA and self._stream is not None and stream != -1:
            from . import _cuda

            _cuda.order(self._fields[3], self._stream, stream or 0)
        return _core.make_dlpack(self._fields, self._owner, versioned, self._readonly)

    def _interface(self, device: int) -> dict[str, Any]:
        _, size, code = DTYPES[self._fields[1]]
        if self._fields[2] != device or not code:
            raise AttributeError(f"{self} does not have that array interface; use DLPack")
        strides = (
            None if self.strides == contiguous_strides(self.shape) else tuple(size * stride for stride in self.strides)
        )
        return {
            "version": 3,
            "data": (self.ptr, self._readonly),
            "shape": self.shape,
            "strides": strides,
            "typestr": ("<" if size > 1 else "|") + code,
        }

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface(CPU)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._interface(CUDA) | {"stream": None if self._stream is None else self._stream or 1}


def _place(pointer: int, device: object) -> tuple[int, int]:
    kind, _, index = str(device).partition(":")
    if kind == "cuda" and index.isdecimal():
        return CUDA, int(index)
    if device is not None and str(device) not in ("cpu", "cuda"):
        raise ValueError(f"device is {device!r}; expected cpu, cuda:N, or None to find it from the pointer")
    if kind == "cpu":
        return CPU, -1
    from . import _cuda

    found = _cuda.device_of(pointer)
    if found is None and kind == "cuda" and pointer:
        raise ValueError(f"{pointer:#x} is not CUDA device memory")
    return (CPU, -1) if found is None and device is None else (CUDA, found or 0)


def from_pointer(
    ptr: Any,
    shape: Iterable[int],
    dtype: object,
    strides: Iterable[int] | None = None,
    owner: object = None,
    device: object = None,
    readonly: bool = False,
) -> Tensor:
    """A Tensor over raw memory, which keeps `owner` alive. Strides count elements.

    ptr is an integer, or anything that int() takes, such as a PyCUDA allocation.
    """
    pointer, sizes = int(ptr), tuple(map(operator.index, shape))
    steps = contiguous_strides(sizes) if strides is None else tuple(map(operator.index, strides))
    if len(sizes) > MOST_AXES or len(steps) != len(sizes) or min(sizes, default=0) < 0:
        raise ValueError(f"the shape {sizes} must have up to {MOST_AXES} sizes, none negative, and a stride for each")
    if not 0 <= pointer < 2**64 or (pointer == 0 and 0 not in sizes):
        raise ValueError(f"the pointer is {pointer:#x}")
    return Tensor((pointer, dtype_number(dtype), *_place(pointer, device), sizes, steps), (ptr, owner), readonly)
