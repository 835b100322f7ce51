"""Waiting in short slices, with timeouts that a suspension of the process does not run down."""

import threading
import time
from collections.abc import Iterator

SLICE_MS = 50


def time_left(timeout: float) -> Iterator[float]:
    """The seconds that are left, while there are any. Ask often: a gap of over a second counts as a tenth of one."""
    asked_at = time.monotonic()
    while timeout > 0:
        yield timeout
        passed = (now := time.monotonic()) - asked_at
        timeout, asked_at = timeout - (passed if passed <= 1 else 0.1), now


def slices(timeout: float | None) -> Iterator[int]:
    """At least one wait in milliseconds. Each is short, so that Ctrl-C and other threads get their turn."""
    if not (timeout is None or hasattr(timeout, "__float__")):
        raise TypeError(f"the timeout is {timeout!r}; expected seconds, or None")
    for left in time_left(float("inf") if timeout is None else timeout):
        yield int(min(1000 * left + 1, SLICE_MS))
    yield 0


class FairLock:
    """A reentrant lock that a thread cannot take again and again while another is waiting for it."""

    def __init__(self) -> None:
        self._gate, self._lock = threading.RLock(), threading.RLock()

    def __enter__(self) -> None:
        with self._gate:
            self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()
