"""From any framework's array to a tp_tensor, and the stream on which it is ready."""

import functools
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _core
from ._tensor import CPU, CUDA, DTYPES, Fields, Tensor, dtype_number, from_pointer, stream_handle

DL_CUDA, DL_CUDA_MANAGED = 2, 13
_BUFFER_KINDS = {
    "?": "b",
    **dict.fromkeys("bhilqn", "i"),
    **dict.fromkeys("BHILQN", "u"),
    **dict.fromkeys("efd", "f"),
    **dict.fromkeys(("Zf", "Zd"), "c"),
}
_torch_dtype_number = functools.cache(dtype_number)


class NotATensorError(TypeError):
    pass


def _is_pycudas(owner: object) -> bool:
    """PyCUDA frees memory only on its context's thread, and then waits for the kernels that use it."""
    if "pycuda" not in sys.modules:
        return False
    if isinstance(owner, Tensor):
        return _is_pycudas(owner._owner)
    if type(owner) is tuple:
        return any(map(_is_pycudas, owner))
    return any(kind.__module__.startswith("pycuda.") for kind in type(owner).__mro__)


class Source(NamedTuple):
    fields: Fields
    stream: int
    owner: object
    readonly: bool = False
    safe: bool = False  # the framework frees it in the order of that stream

    def behind(self, producer: int | None) -> "Source":
        """Makes its stream wait for the one that is writing it."""
        if self.fields[2] == CUDA and producer is not None:
            from . import _cuda

            _cuda.order(self.fields[3], producer, self.stream)
        return self

    def hold(self) -> None:
        """After a kernel that uses it has been enqueued."""
        if self.fields[2] == CUDA and not self.safe and not _is_pycudas(self.owner):
            from . import _cuda

            _cuda.keep_until_read(self.fields[3], self.stream, self.owner)


def has_storage(torch: Any, x: Any) -> bool:
    """False for a subclass that only wraps other tensors, such as a DTensor."""
    try:
        return not isinstance(x, torch._subclasses.FakeTensor) and bool(x.untyped_storage().data_ptr())
    except RuntimeError:
        return False


def check_storage(x: Any) -> None:
    """PyTorch lets a storage shrink under its tensors."""
    if not (count := x.numel()):
        return
    if not x.is_contiguous():
        count = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    needed, held = (x.storage_offset() + count) * x.element_size(), x.untyped_storage().nbytes()
    if not held:
        raise ValueError(
            "the tensor's storage has been freed, as FSDP does to a parameter while its module is not running"
        )
    if held < needed:
        raise ValueError(f"the tensor's shape {tuple(x.shape)} needs {needed} bytes of storage, and that has {held}")


def _from_torch(torch: Any, x: Any, stream: int | None) -> Source:
    """By its attributes: __dlpack__ is slower, and refuses tensors that require grad or are conjugated."""
    if x.layout is not torch.strided or not (x.is_cuda or x.is_cpu):
        raise TypeError(f"the tensor is {x.layout} on {x.device}; it must be dense, and on the CPU or CUDA")
    if torch._C._functorch.is_functorch_wrapped_tensor(x):
        raise TypeError("the tensor is inside torch.vmap or torch.func, where it has no memory of its own")
    if x.is_nested:
        raise TypeError("the tensor is nested, so no one shape describes its memory")
    if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ and not has_storage(torch, x):
        raise TypeError(f"the tensor is a {type(x).__name__}, which has no memory of its own")
    check_storage(x)
    if is_copy := x.is_neg() or x.is_conj():
        x = x.resolve_neg().resolve_conj()
    index = x.get_device()
    fields = (x.data_ptr(), _torch_dtype_number(x.dtype), CPU if index < 0 else CUDA, index, tuple(x.shape), x.stride())
    current = 0 if index < 0 else current_torch_stream(torch, index)
    source = Source(fields, current if stream is None else stream, x, False, stream in (None, current))
    return source.behind(current) if is_copy else source


def current_torch_stream(torch: Any, index: int) -> int:
    quick = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return int(quick(index) if quick else torch.cuda.current_stream(index).cuda_stream)


def current_stream() -> int:
    """PyTorch's if it is using CUDA, else CuPy's, else the default."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return current_torch_stream(torch, torch.cuda.current_device())
    return int(cupy.cuda.get_current_stream().ptr) if (cupy := sys.modules.get("cupy")) else 0


def is_capturing(x: object = None, stream: object = None) -> bool:
    """Whether a call for x would go into a CUDA graph. It starts no driver."""
    if stream is None and (cupy := sys.modules.get("cupy")):
        while isinstance(x, Mapping) and x:
            x = next(iter(x.values()))
        stream = cupy.cuda.get_current_stream(x.device.id) if isinstance(x, cupy.ndarray) else None
    if stream is None:
        torch = sys.modules.get("torch")
        return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
    from . import _cuda

    try:
        return _cuda.is_capturing(stream_handle(stream))
    except TypeError:  # which the call itself goes on to report
        return False


def _from_dlpack(x: Any, stream: int | None) -> Source:
    order: dict[str, int] = {}
    if hasattr(x, "__dlpack__"):
        if x.__dlpack_device__()[0] in (DL_CUDA, DL_CUDA_MANAGED):
            if stream is None and (cupy := sys.modules.get("cupy")) and isinstance(x, cupy.ndarray):
                stream = int(cupy.cuda.get_current_stream(x.device.id).ptr)
            order["stream"] = stream or 1
        try:
            capsule = x.__dlpack__(max_version=(1, 0), **order)
        except TypeError:
            capsule = x.__dlpack__(**order)
    else:
        capsule = x
    fields, readonly, keeper = _core.take_dlpack(capsule)
    return Source(fields, stream or 0, keeper, readonly)


def _from_bytes(x: object, data: tuple[int, bool], dtype: object, shape: Any, strides: Any, device: str) -> Source:
    size = DTYPES[dtype_number(dtype)][1]
    if strides and any(stride % size for stride, length in zip(strides, shape, strict=True) if length > 1):
        raise ValueError(f"the strides {tuple(strides)} are not whole elements of {size} bytes; copy the array")
    tensor = from_pointer(data[0], shape, dtype, strides and [stride // size for stride in strides], x, device)
    return Source(tensor._fields, 0, x, data[1])


def _from_numpy(x: Any) -> Source:
    """By its interface, since DLPack has no room for ml_dtypes or the other byte order."""
    steps = (stride for stride, length in zip(x.strides, x.shape, strict=True) if length > 1)
    if not x.dtype.isnative or (x.itemsize and any(stride % x.itemsize for stride in steps)):
        x = x.astype(x.dtype.newbyteorder("="))
    return _from_bytes(x, x.__array_interface__["data"], x.dtype.name, x.shape, x.strides, "cpu")


def _from_buffer(x: Any) -> Source:
    try:
        view = memoryview(x)
    except TypeError:
        raise NotATensorError(
            f"a {type(x).__name__} is not a tensor: it has no DLPack, CUDA array interface or buffer"
        ) from None
    kind = _BUFFER_KINDS.get(view.format.lstrip("@=<"))
    dtype = f"{kind}{view.itemsize}" if kind else view.format
    return _from_bytes(view, (_core.address_of(view), view.readonly), dtype, view.shape, view.strides, "cpu")


def acquire(x: Any, stream: object = None) -> Source:
    handle = None if stream is None else stream_handle(stream)
    if (torch := sys.modules.get("torch")) and isinstance(x, torch.Tensor):
        return _from_torch(torch, x, handle)
    if (numpy := sys.modules.get("numpy")) and isinstance(x, numpy.ndarray | numpy.generic):
        return _from_numpy(numpy.asarray(x))
    if isinstance(x, Tensor):
        source = Source(x._fields, (x._stream or 0) if handle is None else handle, x, x.readonly)
        return source.behind(x._stream)
    if hasattr(x, "__dlpack__") or type(x).__name__ == "PyCapsule":
        return _from_dlpack(x, handle)
    if (interface := getattr(x, "__cuda_array_interface__", None)) is None:
        return _from_buffer(x)
    if interface.get("mask") is not None:
        raise TypeError("a masked array is not supported")
    source = _from_bytes(
        x, interface["data"], interface["typestr"], interface["shape"], interface.get("strides"), "cuda"
    )
    return source._replace(stream=(interface.get("stream") or 0) if handle is None else handle).behind(
        interface.get("stream")
    )


def from_dlpack(x: object, *, stream: object = None) -> Tensor:
    """The same memory as a Tensor, which keeps x alive. It takes the CUDA array interface and buffers too."""
    torch = sys.modules.get("torch")
    if torch and isinstance(x, torch.Tensor):
        if x.is_conj() or x.is_neg():
            raise ValueError("the memory of a conjugate or negative view does not hold its values; resolve it first")
        x = x.detach()  # keeps this storage, whatever becomes of the tensor
    numpy = sys.modules.get("numpy")
    source = acquire(x, stream)
    if numpy and isinstance(x, numpy.ndarray) and source.fields[0] != x.__array_interface__["data"][0]:
        raise ValueError("the array's byte order or strides cannot be shared without a copy")
    return Tensor(source.fields, source.owner, source.readonly, source.stream)
