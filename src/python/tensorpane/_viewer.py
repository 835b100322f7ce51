"""A window in this process."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from typing import NamedTuple, Self, Unpack

from . import _core
from ._options import Options, pack
from ._picture import Picture, claim_driver
from ._sources import acquire

OK, CLOSED, SLICE_MS = 0, 1, 50
_TYPES = ("", "key_down", "key_up", "button_down", "button_up", "move", "leave", "scroll", "drop")
_KEYS = {
    32: "space",
    256: "escape",
    257: "enter",
    258: "tab",
    259: "backspace",
    262: "right",
    263: "left",
    264: "down",
    265: "up",
}
_BUTTONS, _MODIFIERS = ("left", "right", "middle"), ("shift", "control", "alt")


class Event(NamedTuple):
    """x and y are the cursor's column and row in the tensor, and tile is None if it is on no element."""

    type: str
    key: str | None
    button: str | None
    buttons: frozenset[str]
    modifiers: frozenset[str]
    scroll: float
    x: float
    y: float
    tile: int | None
    name: str | None
    path: str | None


def _names(bits: int, names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for place, name in enumerate(names) if bits >> place & 1)


def _destroy(handle: int, pid: int) -> None:
    if os.getpid() == pid and threading.current_thread() is threading.main_thread():
        _core.viewer_destroy(handle)


class Viewer:
    """A window with input events. Any thread may show; all else is for the main thread, which must poll or wait."""

    def __init__(
        self,
        title: str = "tensorpane",
        navigation: bool = True,
        *,
        size: tuple[int, int] = (0, 0),
        vsync: bool = True,
        bare: bool = False,
    ) -> None:
        self._check_thread()
        claim_driver()
        self._lock = threading.Lock()
        self._recording_pid: int | None = None  # a forked child must leave its parent's recording alone
        self._address = _core.viewer_create(title, *size, (not navigation) | (not vsync) << 1 | bare << 2)
        self._finalizer = weakref.finalize(self, _destroy, self._address, os.getpid())

    @staticmethod
    def _check_thread() -> None:
        if threading.current_thread() is not threading.main_thread():
            raise _core.Error("a window's events belong to the main thread; imshow works from any")

    def _handle(self, any_thread: bool = False) -> int:
        if not any_thread:
            self._check_thread()
        claim_driver()
        if not self._finalizer.alive:
            raise _core.Error("the viewer has been closed")
        return self._address

    def close(self) -> None:
        """Closes the window. Raises if that ends a recording which has failed."""
        self._check_thread()
        try:
            if self._recording_pid == os.getpid():
                self.record(None)
        finally:
            with self._lock:
                self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if any(error):
            self._recording_pid = None  # a failed recording is then logged, and does not hide that error
        self.close()

    def show(self, x: object, name: str = "", *, stream: object = None, **options: Unpack[Options]) -> None:
        picture, source = pack(options), acquire(x, stream)
        with self._lock:
            _core.send_frame(self._handle(True), True, name, source.fields, picture, source.stream)
        source.hold()

    def poll(self) -> bool:
        """Handles events. False once the user has closed the window."""
        return _core.viewer_wait(self._handle(), 0, False) != CLOSED

    def wait(self, timeout: float | None = None) -> bool:
        """Handles events until the window is closed, which gives False, or for that many seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while (left := deadline - time.monotonic()) > 0:
            if _core.viewer_wait(self._handle(), int(min(1000 * left + 1, SLICE_MS)), False) == CLOSED:
                return False
        return self.poll()

    def wait_frame(self) -> bool:
        """Handles events until every frame shown has been drawn. False once the window is closed."""
        while (status := _core.viewer_wait(self._handle(), SLICE_MS, True)) not in (OK, CLOSED):
            pass
        return status == OK

    def events(self) -> Iterator[Event]:
        """Those that polling and waiting have found since the last call."""
        while fields := _core.viewer_next_event(self._handle()):
            kind, code, button, buttons, modifiers, scroll, x, y, tile, name, path = fields
            key = _KEYS.get(code, chr(code).lower() if code < 128 else f"key{code}") if code else None
            held = _names(buttons, _BUTTONS), _names(modifiers, _MODIFIERS)
            changed = min(_names(button, _BUTTONS), default=None)
            yield Event(
                _TYPES[kind],
                key,
                changed,
                *held,
                scroll,
                x,
                y,
                tile if tile >= 0 else None,
                name,
                os.fsdecode(path) if path else None,
            )

    def _state(self) -> tuple[int, int, str, bool]:
        with self._lock:
            return _core.viewer_state(self._handle(True))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in pixels."""
        return self._state()[:2]

    @property
    def route(self) -> str:
        return self._state()[2]

    def wanted(self) -> bool:
        """Whether a frame would be looked at now."""
        return self._state()[3]

    def set_title(self, title: str) -> None:
        _core.viewer_set_title(self._handle(), title)

    def capture(self) -> Picture:
        """What the window shows, once the frames so far have arrived."""
        picture = Picture(*self.size)
        _core.viewer_capture(self._handle(), picture.width, picture.height, _core.address_of(picture._rgba))
        return picture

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
