"""Layers that come as a list with an entry for each tile, made into one array."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from ._core import BadValueError
from ._everyday import adapt, after_stream, say_once
from ._input import Input
from ._options import Options

LISTS = (list, tuple, range)
CLEAR_BITS = 0x7FC0C1EA  # the NaN that stands for a masked element of an overlay, as in shaders/interface.h
COLUMNS = {"boxes": 4, "lines": 4, "points": 2, "labels": 0, "scores": 0}

Size = tuple[int, int]


def has_items(value: object) -> bool:
    return isinstance(value, LISTS) or getattr(value, "ndim", 0) > 0


def _count_axes(value: Any) -> int:
    if isinstance(value, LISTS):
        return 1 + (_count_axes(value[0]) if value and value[0] is not value else 0)
    return int(getattr(value, "ndim", 2 if hasattr(value, "getbands") else 0))


def is_batch(name: str, value: Any) -> bool:
    """Whether it is a list with one entry for each tile, and not a list of rows."""
    axes = 1 if COLUMNS.get(name) == 0 else 2
    return (
        isinstance(value, (list, tuple))
        and name != "cmap"
        and any(_count_axes(part) >= axes for part in _sample(value))
    )


def _sample(parts: Sequence[Any]) -> Sequence[Any]:
    """The first part that is not empty, or else one that stands for them all."""
    return (
        [next((part for part in parts if part is not None and (not has_items(part) or len(part))), [[]])]
        if parts
        else []
    )


def _torch_of(parts: Sequence[Any]) -> tuple[Any, Any]:
    """PyTorch and the first of its tensors, of which one on CUDA comes first; or None twice."""
    torch = sys.modules.get("torch")
    tensors = [part for part in parts if torch and isinstance(part, torch.Tensor)]
    return (torch, max(tensors, key=lambda part: part.is_cuda)) if tensors else (None, None)


def check_counts(options: Options) -> None:
    """Padding would hide a label that is missing."""
    boxes: Any = options.get("boxes")
    for name in ("labels", "scores"):
        if is_batch(name, parts := options.get(name)) and is_batch("boxes", boxes) and parts:
            counts = [[len(part) if has_items(part) else 1 for part in each] for each in (parts, boxes)]
            if counts[0] != counts[1]:
                raise BadValueError(
                    f"the tiles have {counts[0]} {name} and {counts[1]} boxes; expected one for each box"
                )


def pad_shapes(name: str, parts: Sequence[Any], stream: object, scales: Sequence[Sequence[float]] = ()) -> Any:
    """[N, K, ...] as a PyTorch tensor or as lists. Each tile's x and y are multiplied by its scales, if any."""
    if any(part is None for part in parts):
        raise BadValueError(f"{name} has None for a tile; give [] for a tile that has none")
    columns, filler = COLUMNS[name], 0 if name == "labels" else math.nan
    torch, first = _torch_of(parts)
    if not torch or any(isinstance(label, str | bytes) for part in parts if type(part) is list for label in part[:1]):
        parts = [part.filled(filler) if hasattr(part, "filled") and name == "labels" else part for part in parts]
        parts = [part.astype(float).filled(filler) if hasattr(part, "filled") else part for part in parts]
        parts = [part.tolist() if hasattr(part, "tolist") else part for part in parts]
    shapes = {
        tuple(_shape_of(part)[1:]) if has_items(part) else None for part in parts if not has_items(part) or len(part)
    }
    if None in shapes or len(shapes) > 1:
        raise BadValueError(f"{name} is a list with an entry for each tile, and those differ in more than their length")
    row: Any = shapes.pop() if shapes else (columns,)[:columns]
    longest = max(map(len, parts))
    if first is None or not any(isinstance(part, torch.Tensor) for part in parts):
        if scales and row == (4,):
            parts = [
                [[n * scale[i % 2] for i, n in enumerate(box)] for box in part]
                for part, scale in zip(parts, scales, strict=True)
            ]
        return [[*part, *[[filler] * row[0] if row else filler] * (longest - len(part))] for part in parts]
    with torch.no_grad(), after_stream(torch, first, stream):
        values = [torch.as_tensor(part).as_subclass(torch.Tensor) for part in parts]
        whole = name == "labels" and not any(part.is_floating_point() and len(part) for part in values)
        padded = torch.full(
            (len(parts), longest, *row), filler, dtype=torch.int64 if whole else torch.float32, device=first.device
        )
        for tile, part in enumerate(values):
            if len(part):
                padded[tile, : len(part)] = part
            for axis, scale in enumerate(scales[tile] if scales else ()):
                padded[tile, :, axis::2] *= scale
    return padded


def _shape_of(part: Any) -> Sequence[int]:
    if not isinstance(part, LISTS):
        return tuple(getattr(part, "shape", ()))
    return len(part), *(_shape_of(part[0])[:2] if part and part[0] is not part else ())


def _plane_axes(shape: Sequence[int], is_bytes: bool, options: Options) -> tuple[int, int]:
    """Those of a tile's rows and columns, counted from the end, in the tensor's order. The guess is the library's."""
    axes, layout = options.get("axes") or "", options.get("layout") or "auto"
    if "h" in axes and "w" in axes and len(axes) == len(shape):
        first, second = sorted(axes.index(letter) - len(axes) for letter in "hw")
        return first, second
    if layout == "auto" and len(shape) > 2:
        a, b, c = shape[-3:]
        layout = "hwc" if a not in (1, 3) and not (a == 4 and is_bytes) and b != c <= 4 else layout
    return (-3, -2) if layout.endswith("hwc") and len(shape) > 2 else (-2, -1)


class Tiles:
    """The size of a picture's tiles, and of the part of each that is no padding, in the order of the tensor's axes."""

    def __init__(self, found: Input, shape: Sequence[int], is_bytes: bool, options: Options) -> None:
        first, second = _plane_axes(shape := (1, 1, *shape)[-max(len(shape), 2) :], is_bytes, options)
        self.size: Size = shape[first], shape[second]
        self.is_padded = bool(found.shapes) and len(found.shapes[0]) >= -first
        self._sizes = [(each[first], each[second]) for each in found.shapes] if self.is_padded else [self.size]
        axes = options.get("axes") or ""
        self._step = 1 if axes.find("w") < axes.find("h") else -1

    def __len__(self) -> int:
        return len(self._sizes)

    def sizes(self, count: int) -> list[Size]:
        """For that many tiles."""
        return [self._sizes[tile * len(self._sizes) // count] for tile in range(count)]

    def scales(self, count: int) -> list[Sequence[float]]:
        """The part of each tile that is no padding, along x and y."""
        return [(own[0] / self.size[0], own[1] / self.size[1])[:: self._step] for own in self.sizes(count)]


def _as_plane(part: Any, stream: object) -> Any:
    """A tensor of PyTorch's, or an array of NumPy's that may be masked."""
    found = adapt(part, {}, stream)
    values = found.values
    if not hasattr(values, "is_cuda"):
        import numpy.ma

        values = numpy.ma.array(values.get() if hasattr(values, "get") else values, mask=found.mask)
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        values = values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim != 2 or 0 in values.shape:
        raise BadValueError(f"the overlay has an entry of the shape {tuple(values.shape)}; expected [height, width]")
    return values


def _stretch(plane: Any, size: Size, arange: Any) -> Any:
    """By nearest, as the library does."""
    rows, columns = plane.shape
    if (rows, columns) == size:
        return plane
    if abs(rows * size[1] - columns * size[0]) > max(rows, columns, *size, rows * size[1] / 32):
        say_once("an overlay has other proportions than its image, and is stretched; check that it is not transposed")
    y, x = ((2 * arange(new) + 1) * old // (2 * new) for old, new in zip((rows, columns), size, strict=True))
    return plane[y[:, None], x]


def pad_overlays(parts: Sequence[Any], tiles: Tiles, stream: object) -> Any:
    """A plane for each tile, with each part over its own image and the rest clear."""
    planes = [_as_plane(part, stream) for part in parts]
    torch, first = _torch_of(planes)
    fit_as_they_are = not tiles.is_padded and len({tuple(plane.shape) for plane in planes}) == 1
    sizes = [planes[0].shape] * len(planes) if fit_as_they_are else tiles.sizes(len(planes))
    shape = len(planes), *(sizes[0] if fit_as_they_are else tiles.size)
    if not torch:
        import numpy.ma

        padded: Any = numpy.ma.array(
            numpy.zeros(shape, numpy.result_type(*{plane.dtype for plane in planes})), mask=True
        )
        for tile, (plane, size) in enumerate(zip(planes, sizes, strict=True)):
            padded[tile, : size[0], : size[1]] = _stretch(plane, size, numpy.arange)
        return padded
    with torch.no_grad(), after_stream(torch, first, stream):
        planes = [torch.as_tensor(plane).as_subclass(torch.Tensor).to(first.device) for plane in planes]
        like = torch.cat([plane.new_empty(0) for plane in planes])
        floats = like.is_floating_point()
        padded = (
            like.new_full(shape, CLEAR_BITS, dtype=torch.int32).view(torch.float32) if floats else like.new_zeros(shape)
        )
        for tile, (plane, size) in enumerate(zip(planes, sizes, strict=True)):
            stretched = _stretch(plane, (size[0], size[1]), lambda count: torch.arange(count, device=first.device))
            padded[tile, : size[0], : size[1]] = stretched
    return padded


def split_for(tiles: Tiles, name: str, value: Any, stream: object) -> Any:
    """For images of several sizes: an overlay or boxes that are not yet a list with an entry for each."""
    if is_batch(name, value):
        return value
    if name == "overlay":
        value = adapt(value, {}, stream).values if _count_axes(value) == 2 and not hasattr(value, "ndim") else value
        if tuple(_shape_of(value)[-2:]) == tiles.size or _count_axes(value) < 2:
            return value
    return list(value) if _count_axes(value) > 2 else [value] * len(tiles)
