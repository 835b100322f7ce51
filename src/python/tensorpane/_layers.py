"""A picture's layers, from tensors and lists to what the extension takes."""

import array
import itertools
import operator
import sys
from typing import Any

from . import _batches, _core
from ._batches import CLEAR_BITS, LISTS, has_items
from ._core import BadValueError
from ._everyday import adapt
from ._input import Input
from ._options import (
    CHOICE,
    LAYERS,
    TENSOR,
    TEXTS,
    TICKS,
    TYPES,
    Options,
    Setting,
    c_string,
    is_layer,
    pointers_to,
    refuse_readback,
)
from ._sources import NotATensorError, Source, acquire
from ._tensor import CPU, CUDA, MOST_AXES, dtype_number, from_pointer

ESCAPES = str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t"})  # tokens often have them


def _from_list(name: str, items: Any) -> Source:
    """Nested lists of numbers, whose rows may be arrays."""
    shape = [len(items)]
    while items and has_items(items[0]) and len(shape) < MOST_AXES:
        refuse_readback(name, items[0])
        lengths = {len(item) if has_items(item) else 0 for item in items}
        if len(lengths) > 1:
            raise BadValueError(f"{name} has rows of {min(lengths)} and of {max(lengths)} numbers")
        shape.append(lengths.pop())
        items = list(itertools.chain.from_iterable(items))
    refuse_readback(name, items[0] if items else None)
    numbers: array.array[Any]
    try:
        numbers = array.array("q", map(operator.index, items))
    except (TypeError, OverflowError):
        try:
            numbers = array.array("d", items)
        except TypeError as error:
            raise BadValueError(f"{name} must hold numbers: {error}") from None
    dtype = "i8" if numbers.typecode == "q" else "f8"
    return Source(from_pointer(_core.address_of(numbers), shape, dtype, device="cpu")._fields, 0, numbers)


def _texts(labels: Any) -> list[bytes] | None:
    """None unless the labels are text."""
    if getattr(getattr(labels, "dtype", None), "kind", "") in tuple("OSTU"):  # NumPy's
        labels = labels.tolist()
    if isinstance(labels, list) and labels and all(type(each) is list for each in labels):  # a row for each tile
        labels = list(itertools.chain.from_iterable(labels))
    if not isinstance(labels, LISTS) or not any(isinstance(label, str | bytes) for label in labels):
        return None
    return [c_string(label if isinstance(label, bytes) else str(label)) for label in labels]


def _table(cmap: Any) -> object:
    if (colors := sys.modules.get("matplotlib.colors")) and isinstance(cmap, colors.Colormap):
        return cmap(range(cmap.N))
    if not isinstance(cmap, LISTS) or not cmap:
        return cmap
    source = _from_list("cmap", cmap)
    numbers: Any = source.owner
    as_bytes = numbers.typecode == "q" and min(numbers, default=0) >= 0 and 1 < max(numbers, default=0) < 256
    table = array.array("B" if as_bytes else "d", numbers)
    return from_pointer(_core.address_of(table), source.fields[4], "u1" if as_bytes else "f8", None, table, "cpu")


def fill_with_nan(masked: Input) -> object:
    if not hasattr(masked.values, "astype"):
        return masked.values.double().masked_fill(masked.mask, float("nan"))
    return sys.modules["numpy"].where(masked.mask, float("nan"), masked.values)


def _fill(name: str, masked: Input) -> object:
    """A masked element of an overlay is clear, and a shape with one is skipped."""
    values = masked.values
    if masked.mask is None:
        return values
    if not hasattr(values, "astype"):
        raise TypeError(f"{name} is a masked or a nested tensor; give a plain one")
    numpy = sys.modules["numpy"]
    if name not in ("overlay", "labels"):
        return fill_with_nan(masked)
    if name == "labels" or values.dtype.kind in "biu":
        return numpy.where(masked.mask, values.dtype.type(0), values)
    return numpy.where(masked.mask, numpy.uint32(CLEAR_BITS), values.astype("f4").view("u4")).view("f4")


def acquire_beside(name: str, value: object, picture: Source, stream: object) -> Source:
    """A tensor that is ready on the picture's stream, if it is on that device."""
    if isinstance(value, LISTS):
        return _from_list(name, value)
    try:
        source = acquire(_fill(name, adapt(value, {}, stream)), stream)
    except NotATensorError as error:
        raise NotATensorError(f"{name}: {error}") from None
    if source.stream == picture.stream or picture.fields[2:4] != source.fields[2:4] or source.fields[2] != CUDA:
        return source
    return source._replace(stream=picture.stream, safe=False).behind(source.stream)


def _kept(texts: object) -> Source:
    return Source((0, 0, CPU, -1, (), ()), 0, texts)


def _name_of(name: object) -> str | bytes:
    if isinstance(name, float):
        return str(int(name)) if name.is_integer() and abs(name) < 1e15 else f"{name:.7g}"
    return name if isinstance(name, bytes) else str(name).translate(ESCAPES)


def _ticks(ticks: Any, ndim: int, hidden_axes: int) -> tuple[Source, Setting]:
    lists: list[Any] = [None] * MOST_AXES
    for axis, names in ticks.items():
        if not hidden_axes - ndim <= axis < ndim - hidden_axes:
            raise BadValueError(f"ticks has names for axis {axis}, and the tensor has {ndim - hidden_axes} axes")
        refuse_readback("ticks", names)
        names = names.tolist() if hasattr(names, "tolist") else names
        texts = [c_string(_name_of(name)) for name in names]
        if lists[place := axis + (ndim if axis < 0 else hidden_axes)]:
            raise BadValueError(f"ticks has names for axis {place - hidden_axes} twice")
        lists[place] = pointers_to(texts), texts
    pointers = array.array("Q", [_core.address_of(each[0]) if each else 0 for each in lists])
    return _kept(lists), ("ticks", TICKS, pointers.tobytes(), 0)


def _own_box_format(options: Options) -> list[Setting]:
    """That of torchvision's BoundingBoxes."""
    boxes = options.get("boxes")
    parts: Any = boxes if _batches.is_batch("boxes", boxes) else [boxes]
    formats = {name.lower() for part in parts or () if (name := getattr(getattr(part, "format", None), "name", None))}
    if formats - {"xyxy", "xywh", "cxcywh"}:
        raise BadValueError(f"boxes has the rotated format {max(formats, key=len).upper()}; give their sides as lines")
    has_plain = any(not hasattr(part, "format") and has_items(part) and len(part) for part in parts or ())
    given = options.get("box_format") or ("xyxy" if has_plain else None)
    if formats and len(formats := formats | {given} - {None}) > 1:
        raise BadValueError(f"boxes has the formats {' and '.join(sorted(formats))}; expected one")
    return [("box_format", CHOICE, c_string(name), 0) for name in formats]


def _join(name: str, value: Any, options: Options, found: Input, picture: Source, stream: object) -> object:
    """Makes one array of a list that has an entry for each tile."""
    is_relative = name == "overlay" or (name == "boxes" and str(options.get("box_format")).endswith("n"))
    if not (found.shapes and is_relative) and not _batches.is_batch(name, value):
        return value
    tiles = _batches.Tiles(found, picture.fields[4], picture.fields[1] == dtype_number("uint8"), options)
    value = _batches.split_for(tiles, name, value, stream) if tiles.is_padded and is_relative else value
    if not _batches.is_batch(name, value):
        return value
    if name == "overlay":
        return _batches.pad_overlays(value, tiles, stream)
    return _batches.pad_shapes(name, value, stream, tiles.scales(len(value)) if tiles.is_padded and is_relative else ())


def gather(options: Options, found: Input, picture: Source, stream: object, settings: list[Setting]) -> list[Source]:
    """Adds the layers to the settings, ready on the picture's stream. The result keeps them alive."""
    given = [(name, value) for name, value in options.items() if name in LAYERS and is_layer(name, value)]
    sources = []
    if options.get("boxes") is not None:
        _batches.check_counts(options)
        settings += _own_box_format(options)
    for name, value in given if found.mask is None else [*given, ("mask", found.mask)]:
        value = _join(name, value, options, found, picture, stream)
        if name == "ticks":
            source, setting = _ticks(value, len(picture.fields[4]), found.hidden_axes)
        elif TEXTS in TYPES.get(name, ()) and (texts := _texts(value)) is not None:
            source, setting = _kept(texts), (name, TEXTS, pointers_to(texts), 0)
        else:
            source = acquire_beside(name, _table(value) if name == "cmap" else value, picture, stream)
            setting = name, TENSOR, source.fields, 0
        sources.append(source)
        settings.append(setting)
    return sources
