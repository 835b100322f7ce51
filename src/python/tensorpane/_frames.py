"""A ring's open frames, on the tensor side and on Vulkan's."""

from collections.abc import Iterable
from typing import Unpack

from . import _core
from ._copy import Options, copy
from ._objects import BUFFER, IMAGE, buffer_tensor
from ._tensor import Tensor

Layout = int | tuple[int, int] | None
SUBMITS = "own", "lent", "engine"


class OpenFrame(_core.FrameBase):
    """Leaving its `with` block hands it to the other side. An exception cancels it instead, as does its collection."""

    __slots__ = ()

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """The width and the height of each image. A frame that was written before a resize has the old ones."""
        return [(width, height) for _, _, width, height in self._describe(IMAGE, False)]

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height of the frame's first image."""
        if not (sizes := self.sizes):
            raise ValueError("the frame has no image 0")
        return sizes[0]


class Frame(OpenFrame):
    """A frame that is open on the tensor side, from a ring's `read` or `write`.

    Leaving its `with` block hands it to the renderer. An exception cancels it instead. `slot` says which of the ring's
    frames it is, from 0. In a frame that is read, `number` says which write it holds, from 1."""

    __slots__ = ()
    _BOTTOM_UP = False

    def buffer(self, index: int, shape: int | Iterable[int] | None = None, dtype: object = "uint8") -> Tensor:
        """One of its buffers, with no copy. Use it on the frame's stream, and only while the frame is open.

        With no shape it has as many elements as fit. The tensor keeps its memory alive, even after a resize.
        """
        return buffer_tensor(self._buffer(index), shape, dtype, self._stream)

    def read_image(self, index: int, out: object, **options: Unpack[Options]) -> None:
        """Converts one of its images, or the tiles of an atlas, into the tensor `out`, in one launch.

        The options are `layout`, `region`, `layer`, `level`, `scale`, `bias`, `flip_y` and `column_major`.
        docs/renderers/from-python.md describes them."""
        copy(self._image(index), out, False, self._stream, self._BOTTOM_UP, **options)

    def write_image(self, index: int, x: object, **options: Unpack[Options]) -> None:
        """Converts the tensor x into one of its images, in one launch. It takes the options of `read_image`."""
        copy(self._image(index), x, True, self._stream, self._BOTTOM_UP, **options)


class VulkanFrame(OpenFrame):
    """A frame that is open on the Vulkan side, from a ring's `vk_read` or `vk_write`. Its handles are integers.

    Leaving its `with` block hands it to the tensor side. An exception cancels it instead. It has `slot` and `number`,
    as a Frame does."""

    __slots__ = ("_commands", "_submit")

    def _start(self, submit: str, queue: int, layouts: Iterable[Layout]) -> None:
        for index, layout in enumerate(layouts):
            if layout is not None:
                self._use_image(index, *(layout if isinstance(layout, tuple) else (layout, 0)))
        self._submit, self._commands = submit, self._start_submit(SUBMITS.index(submit), queue)

    def _check_submit(self, submit: str) -> None:
        self._describe(BUFFER, False)  # raises once the frame has ended
        if self._submit != submit:
            raise _core.Error(f'that is for a frame opened with submit="{submit}", and this one has "{self._submit}"')

    @property
    def images(self) -> list[int]:
        """The VkImage of each image."""
        return [facts[0] for facts in self._describe(IMAGE, False)]

    @property
    def views(self) -> list[int]:
        """The VkImageView of each image."""
        return [facts[1] for facts in self._describe(IMAGE, False)]

    @property
    def buffers(self) -> list[int]:
        """The VkBuffer of each buffer."""
        return [facts[0] for facts in self._describe(BUFFER, False)]

    @property
    def commands(self) -> int:
        """With submit="lent": a VkCommandBuffer that is recording, and has the acquire barrier in it. Do not end it."""
        self._check_submit("lent")
        return self._commands

    def sync(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """With submit="own": the VkSemaphore and the value that your submit must wait for, and those to signal."""
        self._check_submit("own")
        return self._points()

    def record_acquire(self, commands: int) -> None:
        """With submit="own": records the barrier that must come before your commands, into that VkCommandBuffer."""
        self._check_submit("own")
        self._record_barrier(True, commands)

    def record_release(self, commands: int) -> None:
        """With submit="own": records the barrier that must come after your commands, into that VkCommandBuffer."""
        self._check_submit("own")
        self._record_barrier(False, commands)
