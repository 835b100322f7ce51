"""The images, buffers and timelines that Vulkan and the tensor side share."""

import operator
from collections.abc import Iterable
from typing import Any, Unpack

from . import _core
from ._context import context_for
from ._copy import Options, copy
from ._handle import Handle, take_over
from ._tensor import CPU, DTYPES, Tensor, dtype_number

IMAGE, BUFFER, TIMELINE = 1, 2, 3
_LINEAR, _CUBE, _IMAGE_EXPORTABLE, _BUFFER_EXPORTABLE = 1, 2, 8, 2
_DEPTH_FORMATS = 124, 126
# VkImageUsageFlags and VkBufferUsageFlags
_SAMPLED_AND_TRANSFER, _COLOR_ATTACHMENT, _DEPTH_ATTACHMENT = 0x7, 0x10, 0x20
_ALL_BUT_TEXEL_BUFFERS = 0x1F3


def image_desc(
    format: str | int,
    size: Iterable[int] | None,
    attachment: bool,
    exportable: bool,
    /,
    *,
    layers: int = 0,
    depth: int = 0,
    levels: int = 0,
    cube: bool = False,
    linear: bool = False,
    usage: int = 0,
    **unknown: object,
) -> tuple[int, ...]:
    if unknown:
        raise TypeError(f"an image has no {min(unknown)!r}; it has layers, depth, levels, cube, linear and usage")
    if not isinstance(format, str | int):
        raise TypeError(f'the format is {format!r}; expected a name such as "rgba8", or a VkFormat')
    if len(sides := tuple(size) if isinstance(size, Iterable) else ()) != 2:
        raise ValueError(f"the size of the {format} image is {size!r}; expected (width, height)")
    number = _core.format_from_name(format) if isinstance(format, str) else format
    if attachment and not usage and not linear and not depth:
        usage = _SAMPLED_AND_TRANSFER | (_DEPTH_ATTACHMENT if number in _DEPTH_FORMATS else _COLOR_ATTACHMENT)
    flags = (_LINEAR if linear else 0) | (_CUBE if cube else 0) | (_IMAGE_EXPORTABLE if exportable else 0)
    return number, *sides, layers, depth, 0xFFFFFFFF if levels == -1 else levels, usage, flags


def buffer_desc(exportable: bool, /, nbytes: int, usage: int = 0) -> tuple[int, ...]:
    if operator.index(nbytes) < 1:
        raise ValueError(f"a buffer of {nbytes} bytes is empty")
    return nbytes, usage or _ALL_BUT_TEXEL_BUFFERS, _BUFFER_EXPORTABLE if exportable else 0


def buffer_tensor(capsule: object, shape: int | Iterable[int] | None, dtype: object, stream: int | None) -> Tensor:
    number = dtype_number(dtype)
    shape = _core.object_describe(BUFFER, capsule)[1] // DTYPES[number][1] if shape is None else shape
    sizes = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    return Tensor(_core.buffer_tensor(capsule, (0, number, CPU, -1, sizes, sizes)), capsule, False, stream)


class _Object:
    _KIND: int

    def __init__(self, context: object, desc: tuple[int, ...], handle: Handle | None) -> None:
        if handle is not None and not isinstance(handle, Handle):
            raise TypeError(f"handle is a {type(handle).__name__}; expected a tensorpane.Handle")
        self.context = context_for(context)
        imported = () if handle is None else (handle._fields(),)
        self._capsule = _core.object_create(self._KIND, self.context._capsule, desc, *imported)
        self.vk, *self._facts = _core.object_describe(self._KIND, self._capsule)

    def export(self) -> Handle:
        """Returns a Handle, with which another API or another process can import this object."""
        return take_over(_core.object_export(self._KIND, self._capsule))

    def _keep_until_used(self, stream: int) -> None:
        if self.context._index >= 0:
            from . import _cuda

            _cuda.keep_until_read(self.context._index, stream, self._capsule)


class Image(_Object):
    """An image that Vulkan and the tensor side share. It is new, or lies in the memory of `handle`.

    `format` is a name such as "rgba8", or a VkFormat. The options are `layers`, `depth`, `levels`, `cube`, `linear` and
    `usage`. `vk` is its VkImage, and `vk_view` its VkImageView. It does no synchronization of its own."""

    _KIND = IMAGE

    def __init__(
        self,
        format: str | int,
        size: Iterable[int],
        *,
        context: object = None,
        handle: Handle | None = None,
        **options: Any,
    ) -> None:
        super().__init__(context, image_desc(format, size, True, True, **options), handle)
        self.vk_view, width, height = self._facts
        self.size = width, height

    def read(self, out: object, *, stream: object = None, **options: Unpack[Options]) -> None:
        """Converts the image into the tensor `out`, in one launch. It takes the options of Frame.read_image."""
        copy(self._capsule, out, False, on := self.context._stream(stream), False, **options)
        self._keep_until_used(on)

    def write(self, x: object, *, stream: object = None, **options: Unpack[Options]) -> None:
        """Converts the tensor x into the image, in one launch. It takes the options of Frame.read_image."""
        copy(self._capsule, x, True, on := self.context._stream(stream), False, **options)
        self._keep_until_used(on)


class Buffer(_Object):
    """A buffer that Vulkan and the tensor side share. It is new, or lies in the memory of `handle`.

    `vk` is its VkBuffer. It does no synchronization of its own."""

    _KIND = BUFFER

    def __init__(self, nbytes: int, *, context: object = None, handle: Handle | None = None, usage: int = 0) -> None:
        super().__init__(context, buffer_desc(True, nbytes, usage), handle)
        self.nbytes = nbytes

    def tensor(self, shape: int | Iterable[int] | None = None, dtype: object = "uint8") -> Tensor:
        """Returns the start of the buffer as a Tensor, with no copy. The tensor keeps the memory alive.

        With no shape it has as many elements as fit."""
        return buffer_tensor(self._capsule, shape, dtype, None)

    def record_acquire(self, commands: int, queue_family: int | None = None) -> None:
        """Records the barrier that takes it from the tensor side, for the context's queue family by default."""
        _core.buffer_record_barrier(self._capsule, True, commands, self._family(queue_family))

    def record_release(self, commands: int, queue_family: int | None = None) -> None:
        """Records the barrier that hands it to the tensor side, from the context's queue family by default."""
        _core.buffer_record_barrier(self._capsule, False, commands, self._family(queue_family))

    def _family(self, given: int | None) -> int:
        return self.context.vk.queue_family if given is None else given


class Timeline(_Object):
    """A timeline semaphore that streams and Vulkan queues share. `vk` is its VkSemaphore.

    A new one starts at 0. With `handle`, it is imported."""

    _KIND = TIMELINE

    def __init__(self, *, context: object = None, handle: Handle | None = None) -> None:
        super().__init__(context, (), handle)

    def signal(self, value: int, *, stream: object = None) -> None:
        """Enqueues a signal on the stream. Values must rise in the order in which the signals run."""
        _core.timeline_enqueue(self._capsule, True, value, on := self.context._stream(stream))
        self._keep_until_used(on)

    def wait(self, value: int, *, stream: object = None) -> None:
        """Makes the stream wait. CUDA's wait has no timeout, so enqueue the signal first."""
        _core.timeline_enqueue(self._capsule, False, value, on := self.context._stream(stream))
        self._keep_until_used(on)
