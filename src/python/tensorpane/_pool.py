"""Pool: PyTorch's tensors at one address in CUDA and in Vulkan."""

import gc
import math
import operator
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import torch

from . import _core, _graph
from ._context import context_for
from ._objects import BUFFER, Buffer
from ._routing import Cache, routes
from ._tensor import CPU, Tensor, dtype_number


class Location(NamedTuple):
    buffer: int
    offset: int


class Pool(Buffer):
    """Memory that PyTorch and Vulkan share. docs/renderers/pools.md is the guide.

    Inside `with pool:`, this thread's new CUDA tensors lie in it. It crosses between the sides as one Buffer: give it
    to a Ring with mode="turns". For graphs, make it before any of their kernels first runs.

    `max_bytes` is by default 32 GiB, or 256 MiB on the CPU. `usage` adds VkBufferUsageFlags.
    Of the methods that it has as a Buffer, `export` and `tensor` are refused.
    """

    def __init__(self, context: object = None, *, max_bytes: int = 0, usage: int = 0) -> None:
        if operator.index(max_bytes) < 0:
            raise ValueError(f"max_bytes is {max_bytes}; expected a number of bytes, or 0 for the default")
        self.context = context_for(context)
        self._is_cuda = self.context._index >= 0
        if self._is_cuda and not (torch.cuda.is_available() and hasattr(torch.cuda.CUDAGraph, "raw_cuda_graph")):
            raise _core.Error(f"a pool on CUDA needs PyTorch 2.8 or later for CUDA, and this is {torch.__version__}")
        try:
            self._pool = _core.pool_create(self.context._capsule, usage, max_bytes)
        except _core.Error:  # PyTorch's cache may keep dropped pools, and so their addresses
            gc.collect()
            torch.cuda.empty_cache()
            self._pool = _core.pool_create(self.context._capsule, usage, max_bytes)
        self._capsule = _core.pool_buffer(self._pool)
        self.vk, self.nbytes = _core.object_describe(BUFFER, self._capsule)
        self._tracking: object = None
        self._why_no_graphs = _core.why_no_launch(self.context._capsule)
        if self._why_no_graphs and self._is_cuda:
            self._why_no_graphs += ". In Python, make the Context with launch=True"
        elif not self._why_no_graphs:
            try:
                self._tracking = _core.track_code()
            except _core.Error as error:
                self._why_no_graphs = str(error)
        self._threads = threading.local()  # PyTorch routes only one thread at a time to a cache

    def __enter__(self) -> Self:
        if not hasattr(self._threads, "cache"):
            self._threads.cache = Cache(self.context._index) if self._is_cuda else None
        routes.push(self._pool, self._threads.cache)
        return self

    def __exit__(self, *error: Any) -> None:
        routes.pop(*error)

    def empty(self, shape: int | Iterable[int], dtype: Any = torch.float32) -> Any:
        """A contiguous tensor in the pool. On the CPU this is the only way to get one."""
        sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
        if min(sizes, default=1) < 1:
            raise ValueError(f"the shape is {sizes}; each of its sizes must be 1 or more")
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"dtype is {dtype!r}; expected a shape and then a torch.dtype, as in ((3, 4), torch.uint8)")
        if (nbytes := math.prod(sizes) * dtype.itemsize) > self.nbytes:
            raise _core.Error(f"a tensor of shape {sizes} has {nbytes} bytes, which is over the pool's max_bytes")
        if self._is_cuda:
            with self:
                return torch.empty(sizes, dtype=dtype, device=self.context.device)
        address, block = _core.pool_allocate(self._pool, nbytes)
        flat = Tensor((address, dtype_number("uint8"), CPU, -1, (nbytes,), (1,)), block, False)
        return torch.from_dlpack(flat).view(dtype).view(sizes)

    def _find(self, x: Any) -> tuple[int, int]:
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"x is a {type(x).__name__}; expected a PyTorch tensor")
        if not x.numel():
            raise ValueError(f"the tensor of shape {list(x.shape)} is empty, and so lies nowhere")
        if (found := _core.pool_locate(self._pool, x.data_ptr())) is None:
            way = "inside `with pool:`, on the GPU" if self._is_cuda else "with pool.empty, on the CPU"
            raise ValueError(f"the {x.device} tensor of shape {list(x.shape)} is not in this pool; make it {way}")
        return found

    def locate(self, x: Any) -> Location:
        """The VkBuffer, and the offset in bytes of the tensor's first element. Its strides are yours to honour."""
        return Location(self.vk, self._find(x)[0])

    def address(self, x: Any) -> int:
        """The address by which a shader reaches the tensor's first element. On CUDA that is x.data_ptr()."""
        if not (address := self._find(x)[1]):
            raise _core.Error("the device has no buffer addresses; if it has that feature, adopt it with pools=True")
        return address

    @property
    def held_bytes(self) -> int:
        """The memory that it has from the driver, which includes what PyTorch keeps for later tensors."""
        return _core.pool_bytes(self._pool)

    def trim(self) -> None:
        """Gives back the memory that PyTorch keeps for later tensors. Waits for the GPU, as empty_cache does."""
        if self._is_cuda:
            self._threads = threading.local()
            torch.cuda.empty_cache()

    def capture(self, function: Callable[[], Any], *, warmups: int = 3) -> _graph.Graph:
        """Runs `function` `warmups` times, captures its kernels as a CUDA graph, and checks that in the queue.

        The function returns a tensor, or lists, tuples and dicts of them. Every tensor that it uses must be in the
        pool, which must be on the tensor side and idle. Raises RefusedError if the graph cannot run in a queue.
        """
        if operator.index(warmups) < 1:
            raise ValueError(f"warmups is {warmups}; a function must run at least once before it is captured")
        return _graph.capture(self, function, warmups)

    def stop_tracking(self) -> None:
        """Gives up CUPTI, so that a profiler can start. Its graphs go on working, and later captures are refused."""
        self._tracking, self._why_no_graphs = None, self._why_no_graphs or "the pool has stopped tracking code"
