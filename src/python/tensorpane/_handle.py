"""Handle: an image, a buffer or a timeline as a file descriptor."""

import os
from collections.abc import Iterable
from typing import Any, Self

KINDS = ("image", "buffer", "timeline")
Fields = tuple[int, int, bool, int, int, bytes, bytes]


class Handle:
    """An opaque fd, with what an importer must know of it. It owns a duplicate of `fd`, so yours stays yours.

    A size of 0 means that the memory was allocated for this object alone. multiprocessing can send a handle.
    """

    _fd = -1

    def __init__(
        self,
        kind: str,
        fd: int,
        device_uuid: Iterable[int],
        size: int = 0,
        offset: int = 0,
        dedicated: bool = False,
        driver_uuid: Iterable[int] = bytes(16),
    ) -> None:
        self.kind, self.size, self.offset, self.dedicated = kind, size, offset, bool(dedicated)
        if isinstance(device_uuid, str) or isinstance(driver_uuid, str):
            raise TypeError("a UUID is 16 bytes, not text; uuid.UUID(text).bytes gives them")
        self.device_uuid, self.driver_uuid = bytes(list(device_uuid)), bytes(list(driver_uuid))
        if kind not in KINDS:
            raise ValueError(f"kind is {kind!r}; expected {', '.join(KINDS)}")
        if len(self.device_uuid) != 16 or len(self.driver_uuid) != 16:
            raise ValueError(f"a UUID has 16 bytes, and these have {len(self.device_uuid)} and {len(self.driver_uuid)}")
        if size < 0 or offset < 0:
            raise ValueError(f"the size is {size} and the offset is {offset}; neither can be negative")
        self._fd = os.dup(fd)

    def fileno(self) -> int:
        """Returns the fd, which the handle still owns. Raises ValueError once it is closed."""
        if self._fd < 0:
            raise ValueError("the handle is closed")
        return self._fd

    def detach(self) -> int:
        """Gives up the fd, for a call that takes it over."""
        fd, self._fd = self.fileno(), -1
        return fd

    def close(self) -> None:
        """Closes the fd. Leaving a `with` block does the same, and so does garbage collection."""
        if self._fd >= 0:
            os.close(self.detach())

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _fields(self) -> Fields:
        kind = KINDS.index(self.kind) + 1
        return kind, self.fileno(), self.dedicated, self.size, self.offset, self.device_uuid, self.driver_uuid

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        return _receive, (DupFd(self.fileno()), self._fields())


def take_over(fields: Fields) -> Handle:
    kind, fd, dedicated, size, offset, device_uuid, driver_uuid = fields
    try:
        return Handle(KINDS[kind - 1], fd, device_uuid, size, offset, dedicated, driver_uuid)
    finally:
        os.close(fd)


def _receive(sent: Any, fields: Fields) -> Handle:
    return take_over((fields[0], sent.detach(), *fields[2:]))
