"""A viewer in this process, with a window or offscreen."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, overload

from . import _core
from ._context import claim_driver
from ._controls import Controls
from ._everyday import call_all, entries
from ._options import Pacer, c_string, lists_options, number, pack, pointers_to
from ._picture import Picture
from ._render import check_name, prepare, prepare_plot, step_of
from ._sources import Source
from ._timeout import SLICE_MS, FairLock, slices

if TYPE_CHECKING:
    from ._events import Event

OK, CLOSED = 0, 1
_Prepared = tuple[list[Source], object]  # the tensor and its layers, and the picture or the step


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _destroy(
    handle: int,
    pid: int,
    offscreen: bool,
    waiting: FairLock,
    events: FairLock,
    lock: "threading.RLock",
    holder: list[int],
) -> None:
    if os.getpid() == pid and (offscreen or _on_main_thread()):
        with waiting, events, lock:
            holder.clear()
            _core.viewer_destroy(handle)


def _check_size(size: tuple[int, int]) -> tuple[int, int]:
    if not isinstance(size, Iterable) or not all(hasattr(side, "__index__") for side in size):
        raise TypeError(f"the size is {size!r}; expected a width and a height, as integers")
    if not all(0 <= side < 2**31 for side in size):
        raise ValueError(f"the size is {size}; expected a width and a height in pixels")
    return size


class Viewer(Controls):
    """A viewer in this process: a window with input events, or an offscreen image.

    Any thread may call `show`. Make all other calls on the main thread, which must keep calling `poll` or `wait`. An
    offscreen viewer needs no display, and takes calls from any thread. With `share`, it has the same panes as that
    other offscreen viewer.

    `size` is in pixels; the default is 1280 by 720. `navigation=False` turns off the built-in keys, zooming and
    panning. `bare=True` leaves out the text and the bars. `max_fps` limits the draws in a second, and `vsync=False`
    lifts the screen's limit."""

    def __init__(
        self,
        title: str = "tensorpane",
        navigation: bool = True,
        *,
        size: tuple[int, int] = (0, 0),
        vsync: bool = True,
        bare: bool = False,
        offscreen: bool = False,
        share: "Viewer | None" = None,
        max_fps: float = 0,
    ) -> None:
        if not isinstance(share, Viewer | None):
            raise TypeError(f"share is of type {type(share).__name__}; expected an offscreen Viewer")
        self._offscreen = offscreen
        self._check_thread()
        claim_driver()
        self._waiting = FairLock()  # held by a call that blocks, and taken before _lock
        self._events = FairLock()  # held to send an event, which may block too, and to take one
        self._lock: threading.RLock = share._lock if share else threading.RLock()
        self._pacer = Pacer()
        self._members: dict[str | None, list[str]] = share._members if share else {}  # the panes of each name shown
        self._recording_pid: int | None = None  # a forked child must leave its parent's recording alone
        flags = (not navigation) | (not vsync) << 1 | bool(bare) << 2 | bool(offscreen) << 3
        with self._lock:
            shared = share._handle(True) if share else 0
            self._address = _core.viewer_create(title, *_check_size(size), flags, shared, max_fps)
        self._holder = [_core.controls_of(self._address, True)]
        self._finalizer = weakref.finalize(
            self, _destroy, self._address, os.getpid(), offscreen, self._waiting, self._events, self._lock, self._holder
        )

    def _check_thread(self) -> None:
        if not self._offscreen and not _on_main_thread():
            raise _core.Error("a window's events belong to the main thread; imshow works from any")

    def _handle(self, any_thread: bool = False) -> int:
        if not any_thread:
            self._check_thread()
        claim_driver()
        if not self._finalizer.alive:
            raise _core.Error("the viewer has been closed")
        return self._address

    def _controls(self) -> list[int]:
        self._handle(True)
        return self._holder

    def close(self) -> None:
        """Closes the window. Raises if that ends a recording which has failed."""
        self._check_thread()
        try:
            if self._recording_pid == os.getpid():
                self.record(None)
        finally:
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if any(error):
            self._recording_pid = None  # a failed recording is then logged, and does not hide that error
        self.close()

    def _send(
        self, x: object, name: str, function: Callable[..., None], prepare_one: Callable[[Any], _Prepared]
    ) -> list[str]:
        """Sends x, or the entries of a dict together. Returns the names of the panes."""
        found, prepared = entries(x, name), []
        for pane, value in found:
            try:
                prepared.append((pane, *prepare_one(value)))
            except (TypeError, ValueError) as error:
                if value is not x:
                    error.add_note(f"The entry is {pane!r}.")
                raise
        with self._lock:
            viewer = self._handle(True)
            calls = [
                (function, viewer, True, pane, sources[0].fields, extra, sources[0].stream)
                for pane, sources, extra in prepared
            ]
            if isinstance(x, Mapping):
                try:
                    _core.set_bundle(viewer, True, True)
                    errors = call_all(calls)
                finally:
                    _core.set_bundle(viewer, True, False)
            else:
                errors = call_all(calls)
        for _, sources, _ in prepared:
            for source in sources:
                source.hold()
        for index, failure in errors.items():
            if isinstance(x, Mapping):
                failure.add_note(f"The entry is {found[index][0]!r}.")
            raise failure
        return [pane for pane, _ in found]

    @lists_options
    def show(
        self, x: object, name: str = "", *, stream: object = None, rate: float | None = None, **options: Any
    ) -> None:
        """Shows x in the pane of that name, at most `rate` times a second. A dict gets a pane for each entry."""
        if rate is not None and self._pacer.is_too_soon(name, rate, options):
            return
        packed = pack(options)
        if panes := self._send(x, name, _core.send_frame, lambda value: prepare(value, options, packed, stream)):
            self._members[name] = panes

    def plot(self, x: object, name: str = "plot", step: float | None = None, *, stream: object = None) -> None:
        """Adds a number to the curve of that name, or shows a 1-D tensor as a line. A dict gets one for each entry."""
        check_name(name, "plot(x, name, step)")
        at = None if step is None else number("step", step)
        self._send(x, name, _core.send_plot, lambda value: ([prepare_plot(value, stream)], step_of(value, at)))

    def watch(self, *names: str, pid: int | None = None, rank: int | None = None) -> None:
        """Gives a pane to each feed that matches, now or later. A viewer either watches or is shown tensors."""
        if (pid is not None and pid < 1) or (rank is not None and rank < 0):
            raise ValueError(f"pid is {pid} and rank is {rank}; expected a pid from 1 and a rank from 0")
        texts = [c_string(check_name(name)) for name in names]
        with self._lock:
            _core.viewer_watch(self._handle(), pointers_to(texts), pid or 0, -1 if rank is None else rank)

    def _wait(self, milliseconds: int, for_frame: bool = False) -> int:
        with self._waiting:
            return _core.viewer_wait(self._handle(), milliseconds, for_frame)

    def poll(self) -> bool:
        """Handles events. False once the user has closed the window."""
        return self._wait(0) != CLOSED

    def wait(self, timeout: float | None = None) -> bool:
        """Handles events until the window is closed, which gives False, or for that many seconds."""
        return all(self._wait(milliseconds) != CLOSED for milliseconds in slices(timeout))

    def wait_frame(self) -> bool:
        """Handles events until every frame shown has been drawn. False once the window is closed."""
        while (status := self._wait(SLICE_MS, for_frame=True)) not in (OK, CLOSED):
            pass
        return status == OK

    def wait_input(self, timeout: float | None = None) -> bool:
        """Handles events until a control, a camera or a pane's events have changed, which gives True.

        False after that many seconds, or once the window is closed."""
        for milliseconds in slices(timeout):
            with self._waiting:
                if (status := _core.wait_input(self._handle(), True, milliseconds)) in (OK, CLOSED):
                    return status == OK
        return False

    @overload
    def events(self) -> Iterator["Event"]: ...
    @overload
    def events(self, name: str) -> list["Event"]: ...
    def events(self, name: str | None = None) -> Iterator["Event"] | list["Event"]:
        """Returns the events that `poll` and `wait` have found since the last call.

        With a name, it returns a list of that pane's events alone. From then on, dragging in that pane no longer pans
        it, unless Ctrl is held."""
        return self._all_events() if name is None else self._events_of(name)

    def _all_events(self) -> Iterator["Event"]:
        from ._events import decode

        while True:
            with self._events:
                fields = _core.viewer_next_event(self._handle())
            if not fields:
                return
            yield decode(fields)

    def send_event(
        self,
        type: str,
        key: str | None = None,
        *,
        at: tuple[float, float] | None = None,
        button: str = "left",
        modifiers: Iterable[str] = (),
        scroll: float = 0,
        path: str | os.PathLike[str] = "",
        repeat: bool = False,
    ) -> None:
        """Acts as if the event had come from a window. Names are those of Event, and at is the cursor in pixels."""
        from ._events import encode

        codes = encode(type, key, button, modifiers)
        if at is None and type in ("button_down", "button_up", "move", "scroll"):
            raise ValueError(f"a {type} event needs the cursor's position, as at=(x, y)")
        with self._events:
            _core.viewer_send_event(self._handle(), codes, scroll, at or (0, 0), os.fsencode(path), bool(repeat))

    def _state(self) -> tuple[int, int, str]:
        with self._lock:
            return _core.viewer_state(self._handle(True))

    @property
    def size(self) -> tuple[int, int]:
        """The window's width and height, in pixels."""
        return self._state()[:2]

    @property
    def route(self) -> str:
        """The route of the last tensor shown: "direct", "relay" or "host". It is "auto" before the first."""
        return self._state()[2]

    def wanted(self, name: str | None = None) -> bool:
        """Whether a frame would be looked at now. With a name, the answer is for that pane, or that dict, alone."""
        with self._lock:
            return any(_core.viewer_wanted(self._handle(True), pane) for pane in self._members.get(name, [name]))

    def set_title(self, title: str) -> None:
        """Sets the window's title."""
        with self._lock:
            _core.viewer_set_title(self._handle(), title)

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        """Gives an offscreen viewer another size. scale is that of its text and bars."""
        with self._waiting:
            _core.viewer_resize(self._handle(), *_check_size((width, height)), scale)

    def capture(self) -> Picture:
        """What the window shows, once the frames so far have arrived."""
        with self._waiting:
            picture = Picture(*self.size)
            _core.viewer_capture(self._handle(), picture.width, picture.height, _core.address_of(picture._rgba))
        return picture

    def next_image(self, timeout: float | None = None) -> Picture | None:
        """An offscreen viewer's image, once it has changed. None after that many seconds, or once Q has closed it."""
        picture = Picture(0, 0)
        for milliseconds in slices(timeout):
            with self._waiting:
                if (picture.width, picture.height) != self.size:
                    picture = Picture(*self.size)
                rgba = _core.address_of(picture._rgba), len(picture._rgba)
                status = _core.viewer_next_image(self._handle(), milliseconds, *rgba)
            if status in (OK, CLOSED):
                return picture if status == OK else None
        return None

    def record(self, path: str | os.PathLike[str] | None, fps: float = 60) -> None:
        """Records every frame through ffmpeg, until this is called with None or the viewer is closed."""
        with self._lock:
            handle = self._handle()
            if path is None:
                self._recording_pid = None
                _core.viewer_record(handle, None, fps)
            else:
                _core.viewer_record(handle, os.fspath(path), fps)
                self._recording_pid = os.getpid()
