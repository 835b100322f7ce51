"""See PyTorch, JAX, CuPy and NumPy tensors, and share them without copies. Importing this starts nothing."""

from typing import TYPE_CHECKING

from . import _core, gl
from ._camera import Camera
from ._context import Context
from ._core import Error
from ._feeds import (
    button,
    camera,
    checkbox,
    choice,
    close,
    events,
    imshow,
    plot,
    publish,
    serve,
    slider,
    wait,
    wait_input,
    wanted,
)
from ._frames import Frame, VulkanFrame
from ._handle import Handle
from ._objects import Buffer, Image, Timeline
from ._picture import Picture
from ._render import render
from ._ring import Ring, RingEmptyError, RingFullError
from ._server import Server
from ._sources import from_dlpack
from ._tensor import Tensor, from_pointer
from ._viewer import Viewer

if TYPE_CHECKING:
    from . import torch as torch
    from ._events import Event
else:

    def __getattr__(name: str) -> object:
        """These come on first use, since importing dataclasses takes milliseconds, and PyTorch seconds."""
        if name == "torch":
            import importlib

            return importlib.import_module(".torch", __name__)
        if name != "Event":
            raise AttributeError(f"module 'tensorpane' has no attribute {name!r}")
        from ._events import Event

        return Event


__version__ = _core.VERSION
__all__ = [
    "Buffer",
    "Camera",
    "Context",
    "Error",
    "Event",
    "Frame",
    "Handle",
    "Image",
    "Picture",
    "Ring",
    "RingEmptyError",
    "RingFullError",
    "Server",
    "Tensor",
    "Timeline",
    "Viewer",
    "VulkanFrame",
    "button",
    "camera",
    "checkbox",
    "choice",
    "close",
    "events",
    "from_dlpack",
    "from_pointer",
    "gl",
    "imshow",
    "plot",
    "publish",
    "render",
    "serve",
    "slider",
    "wait",
    "wait_input",
    "wanted",
]
