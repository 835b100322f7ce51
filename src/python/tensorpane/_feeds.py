"""Publishing. These calls raise only for a mistake that the first call would always show; all else costs a frame."""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from ._context import claim_driver
from ._controls import Controls
from ._everyday import call_all, entries
from ._options import Options, Pacer, Setting, c_string, lists_options, number, pack
from ._render import check_name, is_on_cuda, prepare, prepare_plot, prepare_step, step_of
from ._server import Server, Servers
from ._sources import NotATensorError, is_capturing
from ._tensor import CUDA, stream_handle
from ._timeout import FairLock, slices
from ._window import Window

if TYPE_CHECKING:
    from ._events import Event

DEFAULT_NAME = "tensor"
NO_WINDOW, WINDOW, REOPENED_WINDOW = range(3)


# A function of _core, its arguments from the tensor on, and what is to follow its success.
_Call = tuple[Callable[..., None], tuple[Any, ...], Callable[[], None]]


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # a signal handler may publish while the main thread holds it
        self.publishers: list[int] = []  # the first is in use
        self.controls: list[int] = []  # its controls, once the job has any
        self.waiting = FairLock()  # held to wait for input, and taken before `lock`
        self.pacer = Pacer()
        self.once_wanted: set[str] = set()
        self.members: dict[str, frozenset[str]] = {}  # the feeds of each name that was given a dict
        self.plots: dict[str, bool] = {}  # whether each plot has only ever been given lists of one number
        self.was_disabled = False  # when its publisher was made, which then serves only for controls
        self.has_shown = False
        self.window = Window()
        self.servers = Servers()
        self.serve_lock = threading.RLock()  # not `lock`, since other threads publish while a server starts


_state = _State()


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")


def is_disabled() -> bool:
    return (not _state.publishers or _state.was_disabled) and _is_set("TENSORPANE_DISABLE")


def _has_dynamo() -> bool:
    return "torch._dynamo" in sys.modules


# As torch.compiler.assume_constant_result marks it, since PyTorch 2.1 cannot trace sys.modules.
vars(_has_dynamo)["_dynamo_marked_constant"] = True


def _is_compiling() -> bool:
    if not _has_dynamo():
        return False
    import torch

    has_public_call = hasattr(torch.compiler, "is_dynamo_compiling")  # from PyTorch 2.3 on
    return bool(torch.compiler.is_dynamo_compiling() if has_public_call else torch._utils.is_compiling())


def _destroy_publishers() -> None:
    with _state.waiting, _state.lock:
        _state.controls.clear()
        while _state.publishers:
            _core.publisher_destroy(_state.publishers.pop())


def _shut_down_with_worker() -> None:
    """A worker of multiprocessing that was forked ends with os._exit, which runs no atexit function."""
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process():
        sys.modules["multiprocessing.util"].Finalize(None, _destroy_publishers, exitpriority=-sys.maxsize)


def _publisher() -> int:
    if not _state.publishers:  # a signal handler may append one between this test and the next line
        _state.was_disabled = _is_set("TENSORPANE_DISABLE")
        _state.publishers.append(_core.publisher_create())
        _shut_down_with_worker()
    return _state.publishers[0]


def _start_afresh() -> None:
    """The publisher, the window and the servers are the parent's."""
    global _state
    _state.controls.clear()
    _state.window.disown()
    _state.servers.disown()
    _state = _State()


@atexit.register
def _shut_down() -> None:
    _state.window.close_at_exit()
    _destroy_publishers()
    _state.servers.close_at_exit()  # after the publisher, which sends them the last frames


os.register_at_fork(after_in_child=_start_afresh)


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
    with _state.lock:
        with contextlib.suppress(_core.Error):
            _publisher()
        _core.drop_frame(next(iter(_state.publishers), 0), c_string(name), c_string(str(error) or repr(error)))


def _entries(x: Any, name: str) -> list[tuple[str, Any]]:
    return entries(x, "" if name == DEFAULT_NAME else name)


def _note_members(name: str, members: list[str]) -> None:
    """From now on, `wanted` and `close` take the name for all of them."""
    with _state.lock:
        if name in _state.once_wanted and name not in _state.members and name not in _state.plots:
            _core.close_feed(_publisher(), name)  # `wanted` opened it, and it would stay empty
        _state.members[name] = _state.members.get(name, frozenset()).union(members)


@contextlib.contextmanager
def bundle(stays_open: bool = False) -> Iterator[None]:
    """Watchers see the frames that are published inside it together; and, if it stays open, with those of the next."""
    with _state.lock:
        publisher, is_open = _publisher(), False
        try:
            _core.set_bundle(publisher, False, True)
            yield
            is_open = stays_open
        finally:
            if publisher in _state.publishers:  # a signal handler may have ended it
                _core.set_bundle(publisher, False, is_open)


def _send_entries(x: Any, name: str, prepare_one: Callable[..., _Call], *arguments: object) -> None:
    """A dict's entry that is no tensor, such as a batch's file names, costs only its own pane."""
    if not isinstance(x, Mapping):
        if name in _state.members:
            _note_members(name, [name])
        function, values, finish = prepare_one(x, name, *arguments)
        with _state.lock:
            function(_publisher(), False, name, *values)
        finish()
        return
    found, calls = _entries(x, name), []
    _note_members(name, [member for member, _ in found])
    for member, value in found:
        try:
            calls.append((member, *prepare_one(value, member, *arguments)))
        except Exception as error:
            _drop(member, error)
    with bundle():
        errors = call_all([(function, _publisher(), False, member, *values) for member, function, values, _ in calls])
    for index, (_, _, _, finish) in enumerate(calls):
        if index not in errors:
            finish()
    for index, failure in errors.items():
        _drop(calls[index][0], failure)


def _prepare_frame(
    x: object, _name: str, stream: int | None, options: Options, packed: list[Setting], step: object
) -> _Call:
    sources, picture = prepare(x, options, packed, stream)
    source = sources[0]
    steps = prepare_step(step, source, stream)
    if source.fields[2] == CUDA:
        claim_driver()

    def finish() -> None:
        for each in sources + steps:
            each.hold()

    return _core.send_frame, (source.fields, picture, source.stream, *[at.fields for at in steps]), finish


def _prepare_plot(x: Any, name: str, stream: int | None, fixed: float | None, step: object) -> _Call:
    source = prepare_plot(x, stream)
    steps = prepare_step(step, source, stream)
    if source.fields[2] == CUDA and source.fields[4]:
        claim_driver()
    length = len(x) if type(x) is list or hasattr(x, "iloc") else 0
    if _state.plots.get(name) and length > 1:  # a list that grows is a line after all
        with _state.lock:
            _core.close_feed(_publisher(), name)

    def finish() -> None:
        _state.plots[name] = _state.plots.get(name, True) and length == 1
        for each in source, *steps:
            each.hold()

    return (
        _core.send_plot,
        (source.fields, fixed if steps else step_of(x, fixed), source.stream, *[at.fields for at in steps]),
        finish,
    )


def _raise_or_drop(name: str, error: Exception, in_options: bool) -> None:
    bad_option = in_options and type(error) in (TypeError, ValueError)
    # Behind `if wanted(name)`, the first call comes when a watcher attaches, which must not end the job.
    if (bad_option or isinstance(error, NotATensorError)) and name not in _state.once_wanted:
        raise error
    _drop(name, error)


def _open_window(again: bool) -> None:
    if (_state.has_shown and not again) or _state.servers.any_running():
        return
    had_shown, _state.has_shown = _state.has_shown, True
    try:
        if not had_shown:
            _state.window.open()
        if again:
            _state.window.reopen()
    except (OSError, ValueError) as error:  # the second is a closed stderr
        _state.has_shown = had_shown
        if _is_from_signal_handler(error):
            raise
        _drop("", _core.Error(f"imshow cannot open its window: {error}"))


def send(x: object, name: str, stream: object, options: Options, window: int) -> None:
    if is_disabled():
        return
    check_name(name, "imshow(x, name)")
    packed = None
    try:
        handle = None if stream is None else stream_handle(stream)
        step = options.pop("step") if is_on_cuda(options.get("step")) else None
        packed = pack(options)
        _send_entries(x, name, _prepare_frame, handle, options, packed, step)
    except Exception as error:
        _raise_or_drop(name, error, packed is None)
    if window != NO_WINDOW:
        _open_window(window == REOPENED_WINDOW)


def send_plot(x: object, name: str, stream: object, step: object) -> None:
    if is_disabled():
        return
    check_name(name, "plot(x, name, step)")
    in_options = True
    try:
        handle = None if stream is None else stream_handle(stream)
        fixed = None if step is None or is_on_cuda(step) else number("step", step)
        in_options = False
        _send_entries(x, name, _prepare_plot, handle, fixed, step if fixed is None else None)
    except Exception as error:
        _raise_or_drop(name, error, in_options)


def is_skipped(x: object, name: str, stream: object, rate: float | None, options: Options) -> bool:
    """A call that a capture skipped would be missing from every replay."""
    return rate is not None and not is_capturing(x, stream) and _state.pacer.is_too_soon(name, rate, options)


def _send_now(x: object, name: str, stream: object, rate: float | None, options: Options, window: int | None) -> None:
    """window is None for a plot."""
    if window is None:
        send_plot(x, name, stream, options.get("step"))
    elif not is_skipped(x, name, stream, rate, options):
        send(x, name, stream, options, window)


def _trace_or_send(
    x: object, name: str, stream: object, rate: float | None, options: Options, window: int | None
) -> None:
    if not _is_compiling():
        _send_now(x, name, stream, rate, options, window)
        return
    from . import _compile

    if _compile.is_disabled_when_traced():
        return
    if not _compile.HAS_OPERATOR:
        if not _compile.drop_if_graph_is_whole(name):
            _compile.send_between_graphs(x, name, stream, rate, options, window)
        return
    found = _entries(x, name) if isinstance(x, Mapping) else [(name, x)]
    for index, (member, value) in enumerate(found):
        _compile.trace(value, member, stream, rate, options, window, (index == 0, index == len(found) - 1))


@lists_options
def publish(
    x: object, name: str = DEFAULT_NAME, *, stream: object = None, rate: float | None = None, **options: Any
) -> None:
    """Makes x the newest frame of a feed, at most `rate` times a second. `tensorpane watch` can attach to it.

    A dict gives a feed for each entry, named "name/key", or by its key alone if no name is given."""
    _trace_or_send(x, name, stream, rate, options, NO_WINDOW)


@lists_options
def imshow(
    x: object,
    name: str = DEFAULT_NAME,
    *,
    stream: object = None,
    rate: float | None = None,
    reopen: bool = False,
    **options: Any,
) -> None:
    """Publishes x, and on first use opens a window on this script's feeds, unless `serve` shows them already.

    Once closed, the window stays closed, until a call has reopen=True."""
    _trace_or_send(x, name, stream, rate, options, REOPENED_WINDOW if reopen else WINDOW)


def plot(x: object, name: str = "plot", step: object = None, *, stream: object = None) -> None:
    """Adds a number to the curve of that name, with no wait for the GPU. A 1-D tensor is a line instead.

    Names such as "loss/train" and "loss/val" share a pane, and so do a dict's entries. It opens no window."""
    _trace_or_send(x, name, stream, None, {} if step is None else {"step": step}, None)


def serve(port: int = 0, *, host: str | None = None, allow_input: bool = False) -> Server:
    """Shows this process's feeds, and its children's, in a browser at `.url`. As a cell's value it shows them there.

    Port 0 is any that is free, and no host is loopback. A server that is running there already is returned again.
    Beyond loopback, tabs cannot change controls or steer a camera unless `allow_input` is set."""
    if not isinstance(port, int) or isinstance(port, bool):
        raise TypeError(f"the port is of type {type(port).__name__}; expected an int")
    if not 0 <= port <= 65535:
        raise ValueError(f"the port is {port}; expected 1 to 65535, or 0 for any")
    if host is not None and not isinstance(host, str):
        raise TypeError(f"the host is of type {type(host).__name__}; expected a str")
    if host == "":
        raise ValueError("the host is empty; expected an address, or None for loopback")
    if is_disabled():
        return Server()
    with _state.serve_lock:
        return _state.servers.find_or_start(port, host, bool(allow_input))


def wanted(name: str = DEFAULT_NAME) -> bool:
    """Whether a frame of that name would be looked at now. It is always True in code that torch.compile traces, and
    while PyTorch captures a CUDA graph."""
    if _is_compiling():
        return True
    check_name(name)
    if is_disabled():
        return False
    try:
        with _state.lock:
            members = _state.members.get(name)
            is_wanted = (
                any(_core.wanted(_publisher(), each) for each in members)
                if members
                else _core.wanted(_publisher(), name)
            )
            if is_wanted:
                _state.once_wanted.add(name)
        return is_wanted or is_capturing()
    except (_core.Error, ValueError) as error:
        _drop("", error)
        return False


def close(name: str | None = None) -> None:
    """Ends a feed and frees its memory; with no name, all of them. Publishing to that name starts it again.

    The control, the camera and the events of that name go too."""
    if name is not None:
        check_name(name)
    with _state.lock:
        for each in (name, *_state.members.pop(name, ())) if name is not None else (None,):
            if _state.publishers:
                _core.close_feed(_state.publishers[0], each)
            _state.plots.pop(each or "", None)
        if _state.controls:
            _core.remove_controls(_state.controls, name)
    _state.pacer.forget(name)
    if name is None:
        _state.members.clear()
        _state.plots.clear()
        _state.once_wanted.clear()
    else:
        _state.once_wanted.discard(name)


def wait() -> None:
    """Blocks until imshow's window is closed, and for as long as `serve` runs. Returns at once if there is neither."""
    _state.window.wait()
    _state.servers.wait()


class _JobControls(Controls):
    _FIRST_PANE = DEFAULT_NAME

    def _controls(self) -> list[int]:
        if not _state.controls:
            with _state.lock:
                _state.controls[:] = [_core.controls_of(_publisher(), False)]
        return _state.controls

    def events(self, name: str = DEFAULT_NAME) -> list["Event"]:
        """The events of the pane of that name, and of the panes "name/...", since the last call.

        From the first call on, dragging there no longer pans the picture, unless Ctrl is held."""
        return self._events_of(name)


_job = _JobControls()
slider, checkbox, choice, button = _job.slider, _job.checkbox, _job.choice, _job.button
camera, events = _job.camera, _job.events


def wait_input(timeout: float | None = None) -> bool:
    """Sleeps until a control, a camera or a pane's events have changed, which gives True; or for that many seconds.

    With no timeout it gives False once imshow's window has been closed, unless `serve` runs."""
    for milliseconds in slices(timeout):
        if timeout is None and (is_disabled() or (_state.window.was_closed() and not _state.servers.any_running())):
            break
        with _state.waiting:
            with _state.lock:
                publisher = _publisher()
            if not _core.wait_input(publisher, False, milliseconds):
                return True
    return False
