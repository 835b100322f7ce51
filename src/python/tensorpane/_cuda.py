"""The little of the CUDA driver that the package needs for itself: events, and where a pointer is."""

import contextlib
import functools
import os
import queue
import threading
import time
from collections.abc import Iterator
from ctypes import CDLL, byref, c_int, c_uint64, c_void_p

from ._core import Error

NOT_READY, POINTER_MEMORY_TYPE, POINTER_DEVICE, MEMORY_ON_DEVICE, CAPTURE_RELAXED = 600, 2, 9, 2, 2
BLOCKING_WITHOUT_TIMING, NON_BLOCKING, PER_THREAD_STREAM = 3, 1, 2


@functools.cache
def _driver() -> CDLL:
    try:
        return CDLL("libcuda.so.1")
    except OSError as error:
        raise Error("no NVIDIA driver is installed (libcuda.so.1 was not found)") from error


def _call(name: str, *arguments: object) -> None:
    if code := getattr(_driver(), name)(*arguments):
        raise Error(f"{name} failed with CUDA error {code}")


@functools.cache
def _primary_context(device: int) -> c_void_p:
    _call("cuInit", 0)
    _call("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), device)
    return context


@contextlib.contextmanager
def _in(context: c_void_p) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))


def _context_of(device: int, stream: int) -> c_void_p:
    """As in the library, a default stream is the current context's, if that is on the device."""
    primary, context, current = _primary_context(device), c_void_p(), c_int()
    if stream > PER_THREAD_STREAM:
        with _in(primary):
            _call("cuStreamGetCtx", c_void_p(stream), byref(context))
    elif not _driver().cuCtxGetDevice(byref(current)) and current.value == device:
        _call("cuCtxGetCurrent", byref(context))
    return context or primary


def _capture_of(stream: int) -> int | None:
    """The ID of the capture that a stream is in. The legacy default stream is in none, and nor is any stream of a
    process that has not started CUDA."""
    status, capture_id = c_int(), c_uint64()
    if stream >= PER_THREAD_STREAM:
        with contextlib.suppress(Error):
            _call("cuStreamGetCaptureInfo_v2", c_void_p(stream), byref(status), byref(capture_id), None, None, None)
    return capture_id.value if status.value else None


def is_capturing(stream: int) -> bool:
    return _capture_of(stream) is not None


def _record(stream: int) -> c_void_p:
    _call("cuEventCreate", byref(event := c_void_p()), BLOCKING_WITHOUT_TIMING)
    _call("cuEventRecord", event, c_void_p(stream))
    return event


def device_of(pointer: int) -> int | None:
    """None for host memory, and wherever CUDA has not started."""
    kind, device = c_int(), c_int()
    with contextlib.suppress(Error):
        _call("cuPointerGetAttribute", byref(kind), POINTER_MEMORY_TYPE, c_void_p(pointer))
        _call("cuPointerGetAttribute", byref(device), POINTER_DEVICE, c_void_p(pointer))
    return device.value if kind.value == MEMORY_ON_DEVICE else None


def order(device: int, first: int, then: int) -> None:
    """Makes one stream wait for what another has so far. 0 and 1 are both the legacy default stream."""
    if (first or 1) != (then or 1):
        if _capture_of(first) != _capture_of(then):  # an event between them would spoil the capture
            raise Error(
                "this call must order two streams, and only one of them is in the CUDA graph that is being captured; "
                "make the capturing stream the framework's current one, or pass one plain tensor"
            )
        waiter = _context_of(device, then)
        with _in(_context_of(device, first)):
            event = _record(first)
            with _in(waiter):
                _call("cuStreamWaitEvent", c_void_p(then), event, 0)
            _call("cuEventDestroy_v2", event)


def finish(device: int, stream: int) -> None:
    """Waits for a stream, and answers Ctrl-C meanwhile."""
    if not is_capturing(stream):
        with _in(_context_of(device, stream)):
            while _driver().cuStreamQuery(c_void_p(stream)) == NOT_READY:
                time.sleep(0.0002)


@functools.cache
def _reaper(pid: int) -> "queue.SimpleQueue[tuple[int, c_void_p, object]]":
    def release_one() -> None:
        device, event, _held = held.get()
        with contextlib.suppress(Error), _in(_primary_context(device)):
            _call("cuEventSynchronize", event)
            _call("cuEventDestroy_v2", event)

    def run() -> None:
        # In the default mode, waiting here would spoil a graph that another thread is capturing.
        _call("cuThreadExchangeStreamCaptureMode", byref(c_int(CAPTURE_RELAXED)))
        while True:
            release_one()

    held: queue.SimpleQueue[tuple[int, c_void_p, object]] = queue.SimpleQueue()
    threading.Thread(target=run, name="tensorpane-reaper", daemon=True).start()
    return held


def _record_in_primary(device: int, stream: int) -> c_void_p:
    """An event for what the stream has so far, which outlasts the stream's context."""
    primary = _primary_context(device)
    if _context_of(device, stream).value == primary.value:
        with _in(primary):
            return _record(stream)
    with _in(primary):
        _call("cuStreamCreate", byref(proxy := c_void_p()), NON_BLOCKING)
    order(device, stream, handle := proxy.value or 0)
    order(device, handle, stream)
    with _in(primary):
        event = _record(handle)
        _call("cuStreamDestroy_v2", proxy)
    return event


def keep_until_read(device: int, stream: int, thing: object) -> None:
    """What a graph reads is its maker's to keep, for as long as it is replayed."""
    if not is_capturing(stream):
        _reaper(os.getpid()).put((device, _record_in_primary(device, stream), thing))
