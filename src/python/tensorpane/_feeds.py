"""Publishing, and the window in a process of its own."""

import atexit
import os
import sys
import threading
from typing import TYPE_CHECKING, Unpack

from . import _core
from ._options import Options, pack
from ._picture import claim_driver
from ._sources import acquire
from ._tensor import CUDA

if TYPE_CHECKING:
    import subprocess

COMMAND = os.path.join(os.path.dirname(__file__), "tensorpane")


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.publisher = 0
        self.has_shown = False
        self.window: subprocess.Popen[bytes] | None = None


_state = _State()


def _publisher() -> int:
    if not _state.publisher:
        _state.publisher = _core.publisher_create()
    return _state.publisher


def _start_afresh() -> None:
    """The publisher and the window are the parent's."""
    global _state
    if _state.window:
        _state.window.returncode = 0
    _state = _State()


@atexit.register
def _close() -> None:
    if _state.window:
        _state.window.kill()
        _state.window.wait()
    with _state.lock:
        _core.publisher_destroy(_state.publisher)
        _state.publisher = 0


os.register_at_fork(after_in_child=_start_afresh)


def publish(x: object, name: str = "tensor", *, stream: object = None, **options: Unpack[Options]) -> None:
    """Makes x the newest frame of a feed, which `tensorpane watch` can attach to. Waits for nothing."""
    picture, source = pack(options), acquire(x, stream)
    if source.fields[2] == CUDA:
        claim_driver()
    with _state.lock:
        _core.send_frame(_publisher(), False, name, source.fields, picture, source.stream)
    source.hold()


def wanted(name: str = "tensor") -> bool:
    """Whether a frame of that name would be looked at now."""
    with _state.lock:
        return _core.wanted(_publisher(), name)


def _open_window() -> None:
    watch = ["watch", "--pid", str(os.getpid())]
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    rank = os.environ.get("RANK", "0")
    if not has_display or (rank.isdecimal() and int(rank)):
        why = f"this is rank {rank}" if has_display else "there is no display"
        print(
            f"tensorpane: {why}, so no window opens. Run `tensorpane {' '.join(watch)}`, or add `-o out.png`.",
            file=sys.stderr,
        )
        return
    import subprocess

    # In a session of its own, so that Ctrl-C in a debugger or in IPython leaves it alone.
    _state.window = subprocess.Popen(
        [COMMAND, *watch, "--with-parent"], stdin=subprocess.DEVNULL, start_new_session=True
    )


def imshow(x: object, name: str = "tensor", *, stream: object = None, **options: Unpack[Options]) -> None:
    """Publishes x, and on first use opens a window on this process's feeds. Once closed, it stays closed."""
    publish(x, name, stream=stream, **options)
    if not _state.has_shown:
        with _state.lock:
            if not _state.has_shown:
                _state.has_shown = True
                _open_window()


def wait() -> None:
    """Blocks until imshow's window is closed. Returns at once if there is none."""
    if _state.window:
        _state.window.wait()
