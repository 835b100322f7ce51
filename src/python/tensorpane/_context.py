"""Context: a Vulkan device, paired with the device that its tensors are on."""

import os
import sys
import weakref
from typing import NamedTuple, Self

from . import _core
from ._sources import current_torch_stream
from ._tensor import CPU, CUDA, stream_handle

_AUTO, _LAUNCH, _POOLS = 0, 1, 2
_driver_pid = 0


class VulkanHandles(NamedTuple):
    get_proc: int
    instance: int
    physical_device: int
    device: int
    queue: int
    queue_family: int


def claim_driver() -> None:
    """A Vulkan driver's threads do not survive a fork, and a call that needs them would never return."""
    global _driver_pid
    if _driver_pid not in (0, os.getpid()):
        raise _core.Error(
            "this process was forked after its parent had started Vulkan; spawn it, or only publish CPU tensors"
        )
    _driver_pid = os.getpid()


def _current_index() -> int:
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return int(cupy.cuda.Device().id) if (cupy := sys.modules.get("cupy")) and cupy.is_available() else 0


def _parse_device(device: object) -> tuple[int, int]:
    kind, _, index = str(device).partition(":")
    if device is None or (kind == "cuda" and (not index or index.isdecimal())):
        return _AUTO if device is None else CUDA, int(index) if index else _current_index()
    if str(device) != "cpu":
        raise ValueError(f"device is {device!r}; expected cpu, cuda, cuda:N, or None for CUDA if there is any")
    return CPU, 0


def _flags(pools: bool, launch: bool) -> int:
    return _POOLS | _LAUNCH if launch else _POOLS if pools else 0


class Context:
    """A Vulkan device, paired with the device that its tensors are on. The constructor creates the Vulkan device.

    `device` is "cpu", "cuda" or "cuda:N". None chooses CUDA if Vulkan can reach it, and otherwise the CPU. The
    attribute `device` says where tensors must be. The attribute `vk` has the Vulkan handles as integers: `get_proc`,
    `instance`, `physical_device`, `device`, `queue` and `queue_family`.

    `launch` lets a tensorpane.torch.Pool's graphs run in its queue. Such a device breaks cuDNN's attention in this
    process, so PyTorch is switched to its other attention kernels while the context lives."""

    def __init__(self, device: object = None, *, launch: bool = False) -> None:
        claim_driver()
        kept: list[object] = []
        self._take(_core.context_create(*_parse_device(device), _flags(True, launch), kept), kept)

    @classmethod
    def adopt(
        cls,
        instance: int,
        physical_device: int,
        device: int,
        *,
        queue: int = 0,
        queue_family: int = 0,
        get_proc: int = 0,
        tensors: str | None = None,
        owner: object = None,
        pools: bool = False,
        launch: bool = False,
    ) -> Self:
        """Makes a context on a renderer's device, which needs Vulkan 1.2 and the feature timelineSemaphore.

        The handles are integers, and the queue defaults to the family's first. `tensors` is "cpu" or "cuda"; None
        chooses CUDA on a CUDA device. `owner` is kept until the context and all that was made in it have gone, so it
        must not refer to any of them. `pools` says that the device has the features that a Pool needs. `launch` implies
        `pools`, and is as for Context."""
        if tensors not in (None, "cpu", "cuda"):
            raise ValueError(f"tensors is {tensors!r}; expected cpu, cuda, or None for CUDA if this is a CUDA device")
        handles = get_proc, instance, physical_device, device, queue, queue_family
        self = cls.__new__(cls)
        kind, kept = {None: _AUTO, "cpu": CPU, "cuda": CUDA}[tensors], [owner]
        self._take(_core.context_adopt(kind, handles, _flags(pools, launch), kept), kept)
        return self

    def _take(self, capsule: object, kept: list[object]) -> None:
        """The capsule lets go of `kept` once the context has gone."""
        self._capsule = capsule
        self._index, has_nvx, handles = _core.context_describe(capsule)
        self.device = "cpu" if self._index < 0 else f"cuda:{self._index}"
        self.vk = VulkanHandles(*handles)
        if has_nvx:  # slangpy enables that extension unasked
            from ._attention import avoid_cudnn_attention

            kept.append(avoid_cudnn_attention())

    def _stream(self, given: object) -> int:
        """By default PyTorch's current stream on this device if it is using CUDA, else CuPy's, else the default."""
        if given is not None:
            return stream_handle(given)
        if self._index < 0:
            return 0
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            return current_torch_stream(torch, self._index)
        return int(cupy.cuda.get_current_stream(self._index).ptr) if (cupy := sys.modules.get("cupy")) else 0


_shared: "weakref.WeakValueDictionary[tuple[int, int, int], Context]" = weakref.WeakValueDictionary()


def context_for(given: object) -> Context:
    """A context is itself. A device, or None, has one that lasts for as long as something uses it."""
    if isinstance(given, Context):
        return given
    key = os.getpid(), *_parse_device(given)
    return _shared.get(key) or _shared.setdefault(key, Context(given))
