"""Rings: frames that cross between the tensor side and a renderer."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from . import _core
from ._context import Context, context_for
from ._frames import SUBMITS, Frame, Layout, OpenFrame, VulkanFrame
from ._objects import BUFFER, IMAGE, Buffer, Image, buffer_desc, image_desc
from ._sources import current_stream
from ._tensor import stream_handle
from ._timeout import time_left

TENSOR_SIDE, VULKAN_SIDE, GL_SIDE = range(3)
_Frame = TypeVar("_Frame", bound=OpenFrame)
_MODES = "every", "latest", "turns"
# A format, or Image's arguments as a dict; a number of bytes, or Buffer's likewise; or objects, one for each frame.
ImageEntry = str | int | Mapping[str, Any] | Image | Sequence[Image]
BufferEntry = int | Mapping[str, Any] | Buffer | Sequence[Buffer]


class RingEmptyError(_core.Error):
    """The ring has no frame to read."""


class RingFullError(_core.Error):
    """The ring has no frame to write: each is open, or has not been read yet."""


def _index_of(name: str, given: str, choices: Sequence[str]) -> int:
    if given not in choices:
        raise ValueError(f"{name} is {given!r}; expected {', '.join(choices)}")
    return choices.index(given)


def _listed(name: str, entries: Any) -> list[Any]:
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise TypeError(f"{name} is {entries!r}; expected a list, with an entry for each")
    return list(entries)


def _sides(size: Any) -> Any:
    return tuple(size) if isinstance(size, Iterable) else size


def _follows_size(entry: ImageEntry) -> bool:
    return not isinstance(entry, Image | list | tuple) and not (isinstance(entry, Mapping) and "size" in entry)


class BaseRing:
    """The tensor side, and the making, resizing and closing of a ring."""

    _API = "vulkan"  # or "gl": the renderer's side
    _FRAME = Frame
    _context: Context | None = None  # None for a ring from a handle
    _capsule: object = None
    _keeps: object = None  # what a frame's buffer must keep alive: the context, or the owner of a renderer's ring

    def _create(
        self,
        size: Iterable[int] | None,
        images: Iterable[ImageEntry],
        buffers: Iterable[BufferEntry],
        direction: str,
        mode: str,
        depth: int,
        context: object,
        copy: bool = False,
    ) -> None:
        mode_number = _index_of("mode", mode, _MODES)
        direction_number = _index_of("direction", direction, (f"to_{self._API}", f"from_{self._API}"))
        self._images, buffers = _listed("images", images), _listed("buffers", buffers)
        if not self._images and not buffers:
            raise ValueError('a ring needs images or buffers, as in images=["rgba8"]')
        self._size, self._buffer_count = _sides(size), len(buffers)
        self._vulkan_writes = self._API == "vulkan" and (mode == "turns" or direction == "from_vulkan")
        self._context = context_for(context)
        self._keeps = self._context._capsule
        capsule = _core.ring_create(self._keeps, mode_number, direction_number, depth, self._API == "gl", copy)
        self.depth = _core.ring_describe(capsule)[0]
        for kind, listed in (IMAGE, self._images), (BUFFER, buffers):
            for entry in listed:
                _core.ring_add(capsule, kind, self._member(kind, entry, self._size))
        self._capsule = capsule

    def _member(self, kind: int, entry: Any, size: Iterable[int] | None) -> object:
        if isinstance(entry, Image | Buffer | list | tuple):
            objects, expected = entry if isinstance(entry, list | tuple) else [entry], (Image, Buffer)[kind == BUFFER]
            if len(objects) != self.depth or not all(isinstance(each, expected) for each in objects):
                hint = '; a single object, such as a pool, needs mode="turns"' if isinstance(entry, expected) else ""
                raise ValueError(f"the ring has {self.depth} frames, and needs a tp.{expected.__name__} for each{hint}")
            return [each._capsule for each in objects]
        if kind == BUFFER:
            return buffer_desc(False, **entry) if isinstance(entry, Mapping) else buffer_desc(False, entry)
        given = dict(entry) if isinstance(entry, Mapping) else {"format": entry}
        if "format" not in given:
            raise ValueError(f"the image {given} has no format")
        return image_desc(given.pop("format"), given.pop("size", size), self._vulkan_writes, False, **given)

    def _check_made_here(self) -> Context:
        if self._capsule is None:
            raise _core.Error("the ring is closed")
        if self._context is None:
            raise _core.Error("a ring from a handle is its renderer's, and Python has only its tensor side")
        return self._context

    @property
    def context(self) -> Context:
        """The Context that the ring was made in."""
        return self._check_made_here()

    @property
    def device(self) -> str:
        """Where its tensors must be: "cpu" or "cuda:N"."""
        return self.context.device

    def resize(
        self,
        size: Iterable[int] | None = None,
        *,
        images: Iterable[ImageEntry | None] = (),
        buffers: Iterable[BufferEntry | None] = (),
    ) -> None:
        """Frames that are written from now on have new, undefined images or buffers. Earlier ones keep theirs.

        A new `size` is for each image that has none of its own. Each entry but None replaces its object.
        """
        ring = self._capsule
        self._check_made_here()
        given, new_buffers = _listed("images", images), _listed("buffers", buffers)
        if len(given) > len(self._images) or len(new_buffers) > self._buffer_count:
            raise ValueError(f"the ring has {len(self._images)} images and {self._buffer_count} buffers to replace")
        given += [None] * (len(self._images) - len(given))
        entries = [old if new is None else new for old, new in zip(self._images, given, strict=True)]
        next_size = self._size if size is None else _sides(size)
        is_resized = next_size != self._size
        replaced = [
            self._member(IMAGE, entry, next_size) if new is not None or (is_resized and _follows_size(entry)) else None
            for entry, new in zip(entries, given, strict=True)
        ]
        replaced_buffers = [None if new is None else self._member(BUFFER, new, None) for new in new_buffers]
        _core.ring_resize(ring, replaced, replaced_buffers)
        self._images, self._size = entries, next_size

    def close(self) -> None:
        """Waits for the work that is enqueued, and frees the ring once no frame of it is open."""
        self._capsule = None
        self._images, self._context, self._keeps = [], None, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _await(self, kind: type[_Frame], side: int, writing: bool, stream: int, timeout: float) -> _Frame:
        """Tries again, after a begin that gave no frame."""
        for _ in time_left(timeout):
            time.sleep(0.0002)
            if frame := _core.ring_begin(kind, self._capsule, side, writing, stream, self._keeps):
                return frame
        if writing:
            raise RingFullError("the ring has no frame to write: each is open, or is waiting to be read")
        raise RingEmptyError("the ring has no frame to read: none has been written since the last, or it is open")

    def _begin(self, writing: bool, stream: object, timeout: float) -> Frame:
        if self._context is not None:
            on = self._context._stream(stream)
        else:
            on = current_stream() if stream is None else stream_handle(stream)
        frame = _core.ring_begin(self._FRAME, self._capsule, TENSOR_SIDE, writing, on, self._keeps)
        return frame or self._await(self._FRAME, TENSOR_SIDE, writing, on, timeout)

    def read(self, *, stream: object = None, timeout: float = 0) -> Frame:
        """Opens the next frame for reading on the tensor side. Use the result in a `with` block.

        The stream waits for the renderer's work on the frame, and the host does not. If the renderer has submitted no
        frame after `timeout` seconds, this raises RingEmptyError."""
        return self._begin(False, stream, timeout)

    def write(self, *, stream: object = None, timeout: float = 0) -> Frame:
        """Opens a frame for writing on the tensor side. Use the result in a `with` block.

        If no frame is free after `timeout` seconds, this raises RingFullError."""
        return self._begin(True, stream, timeout)


class Ring(BaseRing):
    """Passes frames between tensors and Vulkan. docs/renderers/from-python.md is the guide.

    Each frame has the `images`, given as formats such as "rgba8", and the `buffers`, given as sizes in bytes. `size` is
    the images' width and height. `direction` is "from_vulkan" or "to_vulkan". `mode` is "every", "latest" or "turns".
    `depth` is the number of frames; 0 gives 3, or 4 for "latest" and 1 for "turns". `context` is a Context, or a device
    as Context takes it."""

    def __init__(
        self,
        size: Iterable[int] | None = None,
        *,
        images: Iterable[ImageEntry] = (),
        buffers: Iterable[BufferEntry] = (),
        direction: str = "from_vulkan",
        mode: str = "every",
        depth: int = 0,
        context: object = None,
    ) -> None:
        self._create(size, images, buffers, direction, mode, depth, context)

    @classmethod
    def from_handle(cls, ptr: int, owner: object = None) -> Self:
        """The tensor side of a tp_ring that a renderer in this process made, and still owns.

        Refuses a ring of another copy of the library. Import tensorpane before loading the renderer, to have one.
        """
        if not isinstance(ptr, int) or ptr <= 0:
            raise ValueError(f"the handle is {ptr!r}; expected the address of a tp_ring")
        self = cls.__new__(cls)
        self.depth = _core.ring_describe(ptr)[0]
        self._capsule, self._keeps = ptr, owner
        return self

    def _begin_for_vulkan(
        self, writing: bool, submit: str, queue: int, layouts: Iterable[Layout], timeout: float
    ) -> VulkanFrame:
        _index_of("submit", submit, SUBMITS)
        queue = queue or self.context.vk.queue
        frame = _core.ring_begin(VulkanFrame, self._capsule, VULKAN_SIDE, writing)
        frame = frame or self._await(VulkanFrame, VULKAN_SIDE, writing, 0, timeout)
        try:
            frame._start(submit, queue, layouts)
        except BaseException as error:
            frame.__exit__(error)
            raise
        return frame

    def vk_write(
        self, *, submit: str = "engine", queue: int = 0, layouts: Iterable[Layout] = (), timeout: float = 0
    ) -> VulkanFrame:
        """Opens a frame for Vulkan. `submit` says who submits its work, to `queue` or else to the context's:

        "engine": the renderer, inside the `with` block; the ring submits the wait before that, and the signal after.
        "lent": the ring, at the end of the block, with what you have recorded into `frame.commands`.
        "own": you, with `frame.sync()`, `frame.record_acquire` and `frame.record_release`.

        `layouts` has each image's VkImageLayout, or a pair for the start and the end. The default is GENERAL.
        """
        return self._begin_for_vulkan(True, submit, queue, layouts, timeout)

    def vk_read(
        self, *, submit: str = "engine", queue: int = 0, layouts: Iterable[Layout] = (), timeout: float = 0
    ) -> VulkanFrame:
        """Opens the next frame for Vulkan to read. The arguments are those of `vk_write`."""
        return self._begin_for_vulkan(False, submit, queue, layouts, timeout)
