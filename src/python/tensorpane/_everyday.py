"""From whatever people have in hand to something that `acquire` takes. Tensors pass through untouched."""

import collections
import contextlib
import functools
import itertools
import math
import operator
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from . import _core, _torch_inputs
from ._core import BadValueError
from ._input import Input, list_defaults
from ._options import Options
from ._picture import Picture
from ._sources import NotATensorError, current_torch_stream
from ._tensor import stream_handle

MAX_ELEMENTS = 2**32  # no frame holds more
EXIF_ORIENTATION = 274
MAX_NESTING = 8


def entries(x: Any, name: str, depth: int = 0) -> list[tuple[str, Any]]:
    """A name and a value for each pane of a dict."""
    if not isinstance(x, Mapping) or depth == MAX_NESTING:
        return [(name, x)]
    found = []
    for key, value in x.items():
        found += entries(value, f"{name}/{key}" if name else f"{key}", depth + 1)
    return found


def call_all(calls: list[tuple[Any, ...]]) -> dict[int, Exception]:
    """Makes each call, which is a function of _core and its arguments, and returns the errors by index.

    No Python code runs between two that succeed, so Ctrl-C cannot leave a dict half sent."""
    waiting = iter(calls)
    errors: dict[int, Exception] = {}
    while operator.length_hint(waiting):
        try:
            collections.deque(itertools.starmap(operator.call, waiting), 0)
        except (_core.Error, TypeError, ValueError, MemoryError, OverflowError) as error:
            errors[len(calls) - operator.length_hint(waiting) - 1] = error
    return errors


@functools.lru_cache(64)
def say_once(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # a closed stderr
        print(f"tensorpane: {text}", file=sys.stderr)


def _from_array(numpy: Any, x: Any) -> Input:
    mask = None
    if (ma := sys.modules.get("numpy.ma")) and isinstance(x, ma.MaskedArray):
        x, mask = x.data, None if x.mask is ma.nomask else x.mask
    if x.dtype.char in "gG":  # the library has no long double
        with numpy.errstate(all="ignore"):
            x = x.astype("f8" if x.dtype.char == "g" else "c16")
    return Input(x, mask)


def _convert(x: Any) -> Input:
    kind = type(x).__name__
    try:
        import numpy.ma
    except ImportError:
        raise NotATensorError(f"a {kind} is not a tensor, and there is no NumPy to convert it") from None
    if math.prod(shape := getattr(x, "shape", None) or ()) > MAX_ELEMENTS:  # before a file is read into memory
        raise BadValueError(f"the {kind} has the shape {shape}, more than a frame can hold; take a slice of it")
    try:
        values = numpy.ma.asarray(x) if isinstance(x, list | tuple) else numpy.asanyarray(x)
        if values.dtype.kind == "O" and hasattr(x, "isna"):  # pandas, with columns of several types, or nullable ones
            values = x.to_numpy(dtype=float, na_value=numpy.nan)
    except (TypeError, ValueError) as error:
        raise BadValueError(f"the {kind} is no array of numbers: {error}") from None
    if values.dtype.kind in "OSTUMm":
        raise BadValueError(f"the {kind} is no array of numbers: it holds {values.dtype.name}")
    return _from_array(numpy, values)


def _palette(image: Any) -> Any:
    strip = image.crop((0, 0, 256, 1))
    strip.frombytes(bytes(range(256)))
    return memoryview(strip.convert("RGBA").tobytes()).cast("B", (256, 4))


def _check_file(image: Any) -> None:
    """What a network is given is what is shown, though an image viewer would show something else."""
    if getattr(image, "is_animated", False) and image.format != "MPO" and not image.tell():
        say_once(
            "the image has several pages, and only the first is shown; for all of them, give "
            "[page.copy() for page in PIL.ImageSequence.Iterator(image)]"
        )
    image.load()  # which turns a TIFF upright
    if image.getexif().get(EXIF_ORIENTATION) in range(2, 9):
        say_once(
            "the image has an EXIF rotation, which is not applied; for that, give PIL.ImageOps.exif_transpose(image)"
        )


def _from_pillow(image: Any, options: Options) -> Input:
    """An image of one channel keeps its numbers, for the readout, and gets its colours from the options."""
    _check_file(image)
    mode = image.mode
    if len(image.getbands()) > 1 or (mode in ("1", "L") and "transparency" in image.info):
        image = image.convert("LA") if mode == "La" else image
        coloured = image.convert("RGBA" if image.has_transparency_data else "RGB")
        return _convert(coloured)._replace(defaults={"layout": "hwc"})
    defaults: Options = {"cmap": "gray"}
    if mode in ("1", "L", "P") and all(options.get(name) is None for name in ("cmap", "scale", "mean", "std")):
        defaults = {"cmap": _palette(image) if mode == "P" else "gray", "vmin": 0, "vmax": 1 if mode == "1" else 255}
    return _convert(image)._replace(defaults=defaults)


def _pad(arrays: list[Any]) -> Input:
    """Stacks arrays with as many axes each, and masks what the smaller ones lack."""
    import numpy.ma

    defaults = list_defaults(len(arrays), arrays[0].ndim)
    if all(each.shape == arrays[0].shape for each in arrays):
        return _convert(arrays)._replace(defaults=defaults)
    shape = len(arrays), *map(max, zip(*(each.shape for each in arrays), strict=True))
    padded: Any = numpy.ma.array(numpy.zeros(shape, numpy.result_type(*{each.dtype for each in arrays})), mask=True)
    for index, each in enumerate(arrays):
        padded[index, *map(slice, each.shape)] = each
    return _convert(padded)._replace(defaults=defaults, shapes=tuple(each.shape for each in arrays))


def _from_pillows(images: Any, options: Options) -> Input:
    """A tile for each image."""
    if any(image.mode != images[0].mode or image.mode == "P" or "transparency" in image.info for image in images):
        images = [(image.convert("LA") if image.mode == "La" else image).convert("RGBA") for image in images]
    parts = [_from_pillow(image, options) for image in images]
    defaults: Any = {"layout": "hw", **(parts[0].defaults or {})}
    return _pad([part.values for part in parts])._replace(defaults=defaults, batched=True)


def _first_list(x: Any) -> Any:
    """The innermost one, in a list of lists."""
    for _ in range(MAX_NESTING):
        x = x[0] if x and type(x[0]) in (list, tuple) else x
    return x


def _first_leaf(x: Any) -> Any:
    return next(iter(_first_list(x)), None) if type(x) in (list, tuple) else x


@contextlib.contextmanager
def after_stream(torch: Any, x: Any, stream: object) -> Iterator[None]:
    """PyTorch's work on x inside it follows that on `stream`, which then waits for it."""
    if stream is None or not x.is_cuda:
        yield
        return
    from . import _cuda

    given, current = stream_handle(stream), current_torch_stream(torch, device := x.get_device())
    _cuda.order(device, given, current)
    yield
    _cuda.order(device, current, given)


def _from_torch(torch: Any, x: Any, stream: object) -> Input:
    """x is a tensor that is not plain, or a list of tensors."""
    with after_stream(torch, first := _first_leaf(x), stream):
        return (_torch_inputs.unwrap if first is x else _torch_inputs.stack)(torch, x)


def adapt(x: Any, options: Options, stream: object) -> Input:
    if torch := sys.modules.get("torch"):
        if isinstance(x, torch.Tensor):
            return Input(x) if _torch_inputs.is_plain(torch, x) else _from_torch(torch, x, stream)
        if type(x) in (list, tuple) and isinstance(_first_leaf(x), torch.Tensor):
            return _from_torch(torch, x, stream)
    if (numpy := sys.modules.get("numpy")) and isinstance(x, numpy.ndarray | numpy.generic):
        return _from_array(numpy, x)
    if isinstance(x, Input):
        return x
    if isinstance(x, Picture):
        return Input(memoryview(x._rgba).cast("B", (x.height, x.width, 4)), defaults={"layout": "hwc"})
    if hasattr(x, "__dlpack__") or hasattr(x, "__cuda_array_interface__"):
        return Input(x)
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(x, pillow.Image):
        return _from_pillow(x, options)
    if isinstance(x, list | tuple) and x:
        if pillow and all(isinstance(each, pillow.Image) for each in x):
            return _from_pillows(x, options)
        if numpy and all(isinstance(each, numpy.ndarray) and each.ndim == x[0].ndim for each in x):
            return _pad(list(x))
    if isinstance(x, Mapping):
        raise NotATensorError(
            f"a {type(x).__name__} is not a tensor; only the x of imshow, publish and show gets a pane for each entry"
        )
    if isinstance(x, list | tuple | range):
        return _convert(x)._replace(defaults=list_defaults(len(_first_list(x)), getattr(_first_leaf(x), "ndim", 0)))
    if hasattr(x, "__array__") or hasattr(x, "__array_interface__"):
        return _convert(x)
    return Input(x)
