"""imshow's window: a process of its own, of which a script and its workers have one between them.

The first of them to create a marker file opens it. The window holds a lock on that file for as long as it is open."""

import contextlib
import errno
import fcntl
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import subprocess

COMMAND = os.path.join(os.path.dirname(__file__), "tensorpane")
FOLDER = "/tmp/tensorpane-{}"
REOPEN_SECONDS = 0.5


def _owner() -> int:
    """The pid of this process; or of its parent, for a worker of a DataLoader or of a Pool."""
    multiprocessing = sys.modules.get("multiprocessing")
    parent = multiprocessing and multiprocessing.current_process().daemon and multiprocessing.parent_process()
    return int(parent.pid) if parent else os.getpid()


@contextlib.contextmanager
def _marker(pid: int) -> Iterator[str]:
    """Yields the marker's path through an fd of the checked folder, since anyone could replace a folder in /tmp."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        started = int(file.read().rpartition(b")")[2].split()[19])
    folder = os.open(path := FOLDER.format(os.geteuid()), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if (about := os.fstat(folder)).st_uid != os.geteuid() or about.st_mode & 0o777 != 0o700:
            raise PermissionError(errno.EACCES, "it must be yours and of mode 0700", path)
        yield f"/proc/self/fd/{folder}/{pid}-{started}-{os.stat('/proc/self/ns/pid').st_ino}.window"
    finally:
        os.close(folder)


def _claim(marker: str) -> int | None:
    """The locked marker's fd, or None if the marker is there already."""
    folder, ending = os.path.dirname(marker), marker[marker.rindex("-") :]
    for name in os.listdir(folder):  # those of scripts that were killed, in this PID namespace
        if name.endswith(ending) and not os.path.exists(f"/proc/{name.partition('-')[0]}"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))
    try:
        fd = os.open(marker, os.O_CREAT | os.O_EXCL | os.O_RDONLY, 0o600)
    except FileExistsError:
        return None
    fcntl.flock(fd, fcntl.LOCK_EX)
    return fd


def _remove_if_closed(owner: int) -> bool:
    """Removes the marker of a window that has been closed. False if the window is open."""
    unless_missing = contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError)
    with unless_missing, _marker(owner) as marker, open(marker, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        if os.path.samestat(os.fstat(file.fileno()), os.stat(marker)):  # a worker may have opened another meanwhile
            os.unlink(marker)
    return True


def _remove(owner: int) -> None:
    with contextlib.suppress(OSError), _marker(owner) as marker:
        os.unlink(marker)


def _has_display() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _rank() -> int:
    """As the publisher reads it."""
    values = (os.environ.get(name, "") for name in ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"))
    return next((int(value) for value in values if value.isdecimal()), 0)


def _launch(owner: int, lock: int | None) -> "subprocess.Popen[bytes] | None":
    has_display = _has_display()
    if (rank := _rank()) or not has_display:
        why = f"this is rank {rank}" if has_display else "there is no display"
        watch = f"tensorpane watch --pid {owner}" if owner == os.getpid() else "tensorpane watch"
        ways = f"To watch in a browser, run `{watch} --serve` or call tp.serve(). `{watch} -o out.png` saves a frame."
        print(f"tensorpane: {why}, so no window opens. {ways}", file=sys.stderr)
        return None
    import subprocess

    # In a session of its own, so that Ctrl-C in a debugger or in IPython leaves it alone.
    command = [COMMAND, "watch", "--pid", str(owner), "--with-parent"]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL if lock is None else lock, start_new_session=True)


class Window:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None  # if this process opened the window
        self._next_look = 0.0

    def reopen(self) -> None:
        """Opens another if the last was closed, and did not fail. It looks twice a second at most."""
        if (now := time.monotonic()) < self._next_look or _rank() or not _has_display():
            return
        self._next_look = now + REOPEN_SECONDS
        if self._process and ((status := self._process.poll()) is None or status > 0):
            return
        if _remove_if_closed(_owner()):
            self._process = None
            self.open()

    def open(self) -> None:
        """Does nothing if the script or one of its workers has done this before, and not failed."""
        owner = _owner()
        try:
            os.makedirs(FOLDER.format(os.geteuid()), 0o700, exist_ok=True)
            with _marker(owner) as marker:
                lock = _claim(marker)
        except OSError as error:
            if owner != os.getpid() or error.errno in (errno.EMFILE, errno.ENFILE):
                raise
            self._process = _launch(owner, None)  # with no place for a marker, only the script itself opens one
            return
        if lock is None:
            return
        try:
            self._process = _launch(owner, lock)
        except OSError:
            _remove(owner)
            raise
        finally:
            os.close(lock)

    def was_closed(self) -> bool:
        """By its user. One that failed to open leaves the job to other watchers."""
        return self._process is not None and self._process.poll() == 0

    def wait(self) -> None:
        if self._process:
            self._process.wait()
            return
        with contextlib.suppress(OSError), _marker(_owner()) as marker, open(marker, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)

    def disown(self) -> None:
        if self._process:
            self._process.returncode = 0  # or subprocess would warn that it is still running

    def close_at_exit(self) -> None:
        """A worker leaves the window to its parent."""
        if _owner() != os.getpid():
            self.disown()
            return
        _remove(os.getpid())
        if self._process:
            self._process.kill()
            self._process.wait()
