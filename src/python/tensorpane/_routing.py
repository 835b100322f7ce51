"""Sending PyTorch's CUDA allocations to a pool."""

import contextlib
import ctypes
import functools
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from . import _core


@functools.cache
def _allocator() -> Any:
    """It is never freed, since PyTorch calls it for as long as any of its tensors lives."""
    return torch.cuda.memory.CUDAPluggableAllocator(_core.__file__, "tensorpane_allocate", "tensorpane_free")


class Cache:
    """Where PyTorch keeps the segments that it has taken. Once this has gone, empty_cache gives back the unused ones.

    Its MemPool is never destroyed, because that aborts the process while any thread routes allocations or captures.
    """

    def __init__(self, index: int) -> None:
        with torch.cuda.device(index):
            self.index, self.memory = index, torch.cuda.MemPool(_allocator().allocator())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.memory))
        weakref.finalize(self, torch._C._cuda_releasePool, index, self.memory.id).atexit = False


@contextlib.contextmanager
def _routed(pool: object, for_capture: bool) -> Iterator[None]:
    """PyTorch reports any failure of an allocator as a GPU that is full, so this adds the cause."""
    _core.route_allocations(pool, for_capture)
    try:
        yield
    except BaseException as error:
        if (cause := _core.route_allocations(None, for_capture)) and isinstance(error, torch.cuda.OutOfMemoryError):
            error.add_note(f"tensorpane: {cause}")
        raise
    _core.route_allocations(None, for_capture)


class _Routes(threading.local):
    """This thread's `with` blocks. Only the innermost is in force: PyTorch's versions differ on which would win."""

    def __init__(self) -> None:
        self.entered: list[tuple[object, Cache | None]] = []
        self.current = contextlib.ExitStack()

    def _follow_innermost(self) -> None:
        pool, cache = self.entered[-1] if self.entered else (None, None)
        if cache is not None:
            self.current.enter_context(_routed(pool, False))
            self.current.enter_context(torch.cuda.use_mem_pool(cache.memory, cache.index))

    def push(self, pool: object, cache: Cache | None) -> None:
        """With no cache, suspends the enclosing blocks."""
        self.current.close()
        self.entered.append((pool, cache))
        try:
            self._follow_innermost()
        except BaseException:
            self.pop(None, None, None)
            raise

    def pop(self, *error: Any) -> None:
        self.current.__exit__(*error)
        self.entered.pop()
        self._follow_innermost()


routes = _Routes()


@contextlib.contextmanager
def allocating(pool: object, cache: Cache | None) -> Iterator[None]:
    routes.push(pool, cache)
    with contextlib.ExitStack() as stack:
        stack.push(routes.pop)
        yield


def _end_capture(graph: Any, cache: Cache) -> None:
    """After a capture that CUDA has refused, PyTorch 2.11 would go on routing allocations to its cache."""
    try:
        graph.capture_end()
    except RuntimeError:
        with contextlib.suppress(RuntimeError):  # a later PyTorch has ended that itself
            torch._C._cuda_endAllocateToPool(cache.index, cache.memory.id)
            torch._C._cuda_releasePool(cache.index, cache.memory.id)
        raise


@contextlib.contextmanager
def capturing(pool: object, graph: Any, cache: Cache) -> Iterator[None]:
    """On the current stream. The graph keeps the cache from then on."""
    with _routed(pool, True):
        graph.capture_begin(pool=cache.memory.id)
        try:
            yield
        except BaseException:
            with contextlib.suppress(RuntimeError, Warning):  # they would hide the cause
                _end_capture(graph, cache)
            raise
        _end_capture(graph, cache)
