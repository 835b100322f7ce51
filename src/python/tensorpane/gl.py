"""Rings between tensors and the current OpenGL context, on EGL or GLX. It needs no GL package."""

from collections.abc import Iterable

from . import _core, _frames
from ._objects import BUFFER, IMAGE
from ._ring import GL_SIDE, BaseRing, BufferEntry, ImageEntry

__all__ = ["Frame", "Ring"]


class Frame(_frames.OpenFrame):
    """A frame that is open for GL, from `gl_read` or `gl_write`. Leaving its `with` block hands it to the tensor side.

    Use its GL names only while it is open, and do not delete them."""

    __slots__ = ()

    @property
    def framebuffer(self) -> int:
        """A GL framebuffer with the 2D colour images as draw buffers 0, 1 and so on, and the first 2D depth image."""
        return self._framebuffer()

    @property
    def textures(self) -> list[int]:
        """The GL name of each image."""
        return self._describe(IMAGE, True)

    @property
    def buffers(self) -> list[int]:
        """The GL name of each buffer."""
        return self._describe(BUFFER, True)


class _TensorFrame(_frames.Frame):
    __slots__ = ()
    _BOTTOM_UP = True


class Ring(BaseRing):
    """Passes frames between tensors and the current OpenGL context. docs/renderers/from-opengl.md is the guide.

    It takes the arguments of tensorpane.Ring, but `direction` is "from_gl" or "to_gl", and `device` says where the
    tensors are. Tensors are upright: GL's bottom row is a tensor's last.

    Where GL cannot import the ring's memory, the ring copies through the host, and says so once. `copy=True` always
    copies, and says nothing. The attribute `copies` is true in both cases."""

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
        """Opens the next frame for GL to read. Raises RingEmptyError if there is none after `timeout` seconds."""
        return _core.ring_begin(Frame, self._capsule, GL_SIDE, False) or self._await(Frame, GL_SIDE, False, 0, timeout)
