"""Rings between tensors and the current OpenGL context, on EGL or GLX. It needs no GL package."""

from collections.abc import Iterable

from . import _core, _frames
from ._objects import BUFFER, IMAGE
from ._ring import GL_SIDE, BaseRing, BufferEntry, ImageEntry

__all__ = ["Frame", "Ring"]


class Frame(_frames.OpenFrame):
    """A frame that is open for GL. Use its names only while it is open, and do not delete them."""

    __slots__ = ()

    @property
    def framebuffer(self) -> int:
        """Has the 2D colour images as draw buffers 0, 1 and so on, and the first 2D depth image."""
        return self._framebuffer()

    @property
    def textures(self) -> list[int]:
        return self._describe(IMAGE, True)

    @property
    def buffers(self) -> list[int]:
        return self._describe(BUFFER, True)


class _TensorFrame(_frames.Frame):
    __slots__ = ()
    _BOTTOM_UP = True


class Ring(BaseRing):
    """Its tensors are upright: GL's bottom row is a tensor's last. docs/renderers/from-opengl.md is the guide.

    Where GL cannot import, it copies through the host and says so once. `copy=True` does that anywhere, in silence.
    """

    _API = "gl"
    _FRAME = _TensorFrame

    def __init__(
        self,
        size: Iterable[int] | None = None,
        *,
        images: Iterable[ImageEntry] = (),
        buffers: Iterable[BufferEntry] = (),
        direction: str = "from_gl",
        mode: str = "every",
        depth: int = 0,
        device: object = None,
        copy: bool = False,
    ) -> None:
        self._create(size, images, buffers, direction, mode, depth, device, copy)
        self.copies = _core.ring_describe(self._capsule)[1]

    def gl_write(self, *, timeout: float = 0) -> Frame:
        """Opens a frame for GL, whose later commands wait on the GPU until the tensor side has finished with it."""
        return _core.ring_begin(Frame, self._capsule, GL_SIDE, True) or self._await(Frame, GL_SIDE, True, 0, timeout)

    def gl_read(self, *, timeout: float = 0) -> Frame:
        return _core.ring_begin(Frame, self._capsule, GL_SIDE, False) or self._await(Frame, GL_SIDE, False, 0, timeout)
