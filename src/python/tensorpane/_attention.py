"""While a VkDevice with VK_NVX_binary_import exists, cuDNN's attention fails for some shapes.

docs/renderers/kernels.md has the details."""

import threading
import weakref

import torch


class _Guard:
    """Keeps cuDNN's attention off until it is collected. All contexts share one."""

    def __init__(self) -> None:
        if getattr(torch.backends.cuda, "cudnn_sdp_enabled", bool)():  # an older PyTorch has no such kernels
            torch.backends.cuda.enable_cudnn_sdp(False)
            weakref.finalize(self, torch.backends.cuda.enable_cudnn_sdp, True)


_guards: "weakref.WeakSet[_Guard]" = weakref.WeakSet()
_lock = threading.Lock()


def avoid_cudnn_attention() -> object:
    """Switches PyTorch to its other attention kernels, for as long as any result of this call lives."""
    with _lock:
        guard = next(iter(_guards), None) or _Guard()
        _guards.add(guard)
    return guard
