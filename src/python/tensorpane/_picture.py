"""Pictures in memory."""

import os
import threading
from typing import Any, Unpack

from . import _core
from ._options import Options, pack
from ._sources import acquire
from ._tensor import CUDA

_lock = threading.Lock()
_painters: dict[tuple[int, int], int] = {}
_driver_pid = 0


class Picture:
    """8-bit RGBA. np.asarray gives it as [height, width, 4], and notebooks display it."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._rgba = bytearray(4 * width * height)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "data": self._rgba, "shape": (self.height, self.width, 4), "typestr": "|u1"}

    def __repr__(self) -> str:
        return f"tensorpane.Picture({self.width}x{self.height})"

    def _repr_png_(self) -> bytes:
        import struct
        import zlib

        def chunk(body: bytes) -> bytes:
            return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

        pitch = 4 * self.width
        rows = b"".join(b"\0" + self._rgba[y * pitch : (y + 1) * pitch] for y in range(self.height))
        header = b"IHDR" + struct.pack(">IIBBBBB", self.width, self.height, 8, 6, 0, 0, 0)
        return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def claim_driver() -> None:
    """A Vulkan driver's threads do not survive a fork, and a call that needs them would never return."""
    global _driver_pid
    if _driver_pid not in (0, os.getpid()):
        raise _core.Error(
            "this process was forked after its parent had started Vulkan; spawn it, or only publish CPU tensors"
        )
    _driver_pid = os.getpid()


def render(x: object, *, stream: object = None, **options: Unpack[Options]) -> Picture:
    """Paints x at one pixel per element, with no window. Blocks until its stream has reached it."""
    packed, source = pack(options), acquire(x, stream)
    picture = Picture(*_core.picture_size(source.fields, packed))
    claim_driver()
    device = source.fields[2:4]
    if device[0] == CUDA:
        from . import _cuda

        _cuda.finish(device[1], source.stream)
    with _lock:
        if device not in _painters:
            _painters[device] = _core.painter_create(*device)
        _core.render(
            _painters[device], source.fields, packed, source.stream, _core.address_of(picture._rgba), len(picture._rgba)
        )
    return picture
