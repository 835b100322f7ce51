"""While a VkDevice with VK_NVX_binary_import exists, cuDNN's attention fails for some shapes.

docs/renderers/kernels.md has the details."""

import sys
import threading
import weakref
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _Guard:
    """Keeps cuDNN's attention off until it is collected. All contexts share one."""

    def apply(self, torch: Any) -> None:
        if getattr(torch.backends.cuda, "cudnn_sdp_enabled", bool)():  # an older PyTorch has no such kernels
            torch.backends.cuda.enable_cudnn_sdp(False)
            weakref.finalize(self, torch.backends.cuda.enable_cudnn_sdp, True)


_guards: "weakref.WeakSet[_Guard]" = weakref.WeakSet()
_lock = threading.Lock()


class _LateImport:
    """Applies the guard to a PyTorch that is imported later. Importing it here could harm a job that uses JAX."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_guard(torch: Any) -> None:
            execute(torch)
            for guard in list(_guards):
                guard.apply(torch)

        spec.loader.exec_module = execute_and_guard
        return spec  # type: ignore[no-any-return]


def avoid_cudnn_attention() -> object:
    """Switches PyTorch to its other attention kernels, for as long as any result of this call lives."""
    with _lock:
        _guards.add(guard := next(iter(_guards), None) or _Guard())
        if "torch" not in sys.modules and _LateImport not in sys.meta_path:
            sys.meta_path.insert(0, _LateImport)
    if "torch" in sys.modules:
        import torch  # which waits if another thread is still importing it

        guard.apply(torch)
    return guard
