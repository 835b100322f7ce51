"""Publishing. These calls raise only for a mistake that the first call would always show; all else costs a frame."""

import atexit
import contextlib
import os
import sys
import threading
from typing import Unpack

from . import _core
from ._options import Options, is_too_soon, pack
from ._picture import claim_driver
from ._sources import NotATensorError, acquire
from ._tensor import CUDA, stream_handle
from ._window import Window


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # a signal handler may publish while the main thread holds it
        self.publishers: list[int] = []  # the first is in use
        self.due: dict[str, float] = {}
        self.once_wanted: set[str] = set()
        self.has_shown = False
        self.window = Window()


_state = _State()


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")


def is_disabled() -> bool:
    return not _state.publishers and _is_set("TENSORPANE_DISABLE")


def _is_compiling() -> bool:
    return "torch._dynamo" in sys.modules and bool(sys.modules["torch"].compiler.is_dynamo_compiling())


def _publisher() -> int:
    if not _state.publishers:  # a signal handler may append one between this test and the next line
        _state.publishers.append(_core.publisher_create())
    return _state.publishers[0]


def _start_afresh() -> None:
    """The publisher and the window are the parent's."""
    global _state
    _state.window.disown()
    _state = _State()


@atexit.register
def _shut_down() -> None:
    _state.window.close_at_exit()
    with _state.lock:
        while _state.publishers:
            _core.publisher_destroy(_state.publishers.pop())


os.register_at_fork(after_in_child=_start_afresh)


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the name is of type {type(name).__name__}; expected a str")


def _is_from_signal_handler(error: Exception) -> bool:
    """A handler is known by its arguments, of which one is the frame that it has interrupted."""
    trace = error.__traceback__
    while trace and (trace := trace.tb_next):
        frame = trace.tb_frame
        groups = (value if type(value) is tuple else (value,) for value in frame.f_locals.values())
        if frame.f_back and any(value is frame.f_back for group in groups for value in group):
            return True
    return False


def _drop(name: str, error: Exception) -> None:
    """Reports a dropped frame. Raises the error instead if TENSORPANE_STRICT is set, or a signal handler raised it."""
    if _is_set("TENSORPANE_STRICT") or _is_from_signal_handler(error):
        raise error
    texts = (text.encode(errors="replace").replace(b"\0", b"?") for text in (name, str(error) or repr(error)))
    with _state.lock:
        with contextlib.suppress(_core.Error):
            _publisher()
        _core.drop_frame(next(iter(_state.publishers), 0), *texts)


def send(x: object, name: str, stream: object, options: Options, opens_window: bool) -> None:
    if is_disabled():
        return
    _check_name(name)
    picture = None
    try:
        handle = None if stream is None else stream_handle(stream)
        picture = pack(options)
        source = acquire(x, handle)
        if source.fields[2] == CUDA:
            claim_driver()
        with _state.lock:
            _core.send_frame(_publisher(), False, name, source.fields, picture, source.stream)
        source.hold()
    except Exception as error:
        bad_option = picture is None and type(error) in (TypeError, ValueError)
        # Behind `if wanted(name)`, the first call comes when a watcher attaches, which must not end the job.
        if (bad_option or isinstance(error, NotATensorError)) and name not in _state.once_wanted:
            raise
        _drop(name, error)
    if opens_window and not _state.has_shown:
        _state.has_shown = True
        try:
            _state.window.open()
        except (OSError, ValueError) as error:  # the second is a closed stderr
            _state.has_shown = False
            if _is_from_signal_handler(error):
                raise
            _drop("", _core.Error(f"imshow cannot open its window: {error}"))


def is_skipped(name: str, rate: float | None) -> bool:
    return rate is not None and is_too_soon(_state.due, name, rate)


def _trace_or_send(
    x: object, name: str, stream: object, rate: float | None, options: Options, opens_window: bool
) -> None:
    if _is_compiling():
        from ._compile import trace

        trace(x, name, stream, rate, options, opens_window)
    elif not is_skipped(name, rate):
        send(x, name, stream, options, opens_window)


def publish(
    x: object, name: str = "tensor", *, stream: object = None, rate: float | None = None, **options: Unpack[Options]
) -> None:
    """Makes x the newest frame of a feed, at most `rate` times a second. `tensorpane watch` can attach to it."""
    _trace_or_send(x, name, stream, rate, options, opens_window=False)


def imshow(
    x: object, name: str = "tensor", *, stream: object = None, rate: float | None = None, **options: Unpack[Options]
) -> None:
    """Publishes x, and on first use opens a window on this script's feeds. Once closed, it stays closed."""
    _trace_or_send(x, name, stream, rate, options, opens_window=True)


def wanted(name: str = "tensor") -> bool:
    """Whether a frame of that name would be looked at now. In code that torch.compile traces, it is always True."""
    if _is_compiling():
        return True
    _check_name(name)
    if is_disabled():
        return False
    try:
        with _state.lock:
            if is_wanted := _core.wanted(_publisher(), name):
                _state.once_wanted.add(name)
        return is_wanted
    except (_core.Error, ValueError) as error:
        _drop("", error)
        return False


def close(name: str | None = None) -> None:
    """Ends a feed and frees its memory; with no name, all of them. Publishing to that name starts it again."""
    if name is not None:
        _check_name(name)
    with _state.lock:
        if _state.publishers:
            _core.close_feed(_state.publishers[0], name)
    if name is None:
        _state.due.clear()
        _state.once_wanted.clear()
    else:
        _state.due.pop(name, None)
        _state.once_wanted.discard(name)


def wait() -> None:
    """Blocks until imshow's window is closed. Returns at once if there is none."""
    _state.window.wait()
