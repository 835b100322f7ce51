"""Pictures in memory."""

import os
from typing import Any

from . import _core


class Picture:
    """An 8-bit RGBA image in host memory, as `render` and a Viewer's `capture` return it.

    It has a `width` and a `height`. np.asarray gives it as [height, width, 4], and notebooks display it."""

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a PNG. A file that is there already is replaced whole, or not at all."""
        if (extension := os.path.splitext(path)[1]).lower() not in ("", ".png"):
            raise ValueError(f"this would be a PNG, and not a {extension} file; name it .png")
        _core.replace_file(os.fsencode(path), self._repr_png_())
