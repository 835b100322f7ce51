"""What every call does to its input and options, and painting with no window."""

import array
import sys
import threading
from typing import Any

from . import _core
from ._context import claim_driver
from ._everyday import adapt
from ._layers import acquire_beside, fill_with_nan, gather
from ._options import SWITCH, Options, Setting, lists_options, number, pack
from ._picture import Picture
from ._sources import Source, acquire, current_torch_stream
from ._tensor import CPU, CUDA, dtype_number

_FLOAT64 = dtype_number("float64")
_lock = threading.Lock()
_painters: dict[tuple[int, int], int] = {}


def prepare(x: object, options: Options, packed: list[Setting], stream: object) -> tuple[list[Source], list[Setting]]:
    """The tensor and then its layers, and the picture as the extension takes it. `packed` is from the options."""
    found = adapt(x, options, stream)
    if found.defaults and options.get("shader") and type(x) in (list, tuple) and not (found.batched or found.shapes):
        found = found._replace(defaults=None)  # a shader takes a list of planes as its channels
    if found.defaults or found.batched:
        merged = {**(found.defaults or {}), **{name: each for name, each in options.items() if each is not None}}
        if axes := merged.get("axes"):
            merged["layout"] = options.get("layout")
            if found.batched and len(axes) == getattr(found.values, "ndim", 0) - 1:
                merged["axes"] = "n" + axes
        if found.batched and merged.get("layout") in ("hw", "hwc", "chw"):
            merged["layout"] = "n" + merged["layout"]
        options, packed = merged, pack(merged)
    source = acquire(found.values, stream)
    settings = [*packed, ("shard", SWITCH, b"\1", 0)] if found.shard else packed.copy()
    if not options and found.mask is None:
        return [source], settings
    return [source, *gather(options, found, source, stream, settings)], settings


def check_name(name: object, call: str = "") -> str:
    if not isinstance(name, str):
        raise TypeError(f"the name is of type {type(name).__name__}; expected a str{call and f', as in {call}'}")
    return name


def _index_of(x: Any) -> Any:
    """The steps of a column of pandas or xarray, unless they are 0, 1, 2 or no numbers. Times count seconds."""
    if not (pandas := sys.modules.get("pandas")):
        return None
    x = x.to_pandas() if hasattr(x, "coords") and x.ndim == 1 else x
    if not isinstance(x, pandas.Series | pandas.DataFrame) or not 0 < x.size == len(x):
        return None
    index = x.index.to_timestamp() if isinstance(x.index, pandas.PeriodIndex) else x.index
    if index.dtype.kind in "Mm":
        index = (index - index.min() if index.dtype.kind == "M" else index).total_seconds()
    return index.to_numpy(float) if index.dtype.kind in "iuf" and not index.equals(pandas.RangeIndex(len(x))) else None


def step_of(x: object, given: float | None) -> float | None:
    """A column of one row is a point at its index."""
    if given is not None or getattr(x, "size", None) != 1 or (index := _index_of(x)) is None:
        return given
    return float(index[0])


def prepare_plot(x: Any, stream: object) -> Source:
    if type(x) in (float, int, bool):
        number = array.array("d", [x])
        return Source((number.buffer_info()[0], _FLOAT64, CPU, -1, (), ()), 0, number)
    source = _prepare_values(x, stream)
    if (
        len(shape := source.fields[4]) == 2 and min(shape) > 1
    ):  # the library might take two columns for steps and values
        raise _core.BadValueError(f"the tensor to plot has the shape {list(shape)}; expected one number, or one axis")
    if not shape or shape[0] == 1 or (index := _index_of(x)) is None:
        return source
    numpy = sys.modules["numpy"]
    values = numpy.ravel(source.owner)
    pairs = numpy.column_stack([index, abs(values) if values.dtype.kind == "c" else values])
    steps, order = numpy.unique(index, return_index=True)
    return acquire(pairs[order] if len(steps) == len(index) else pairs)  # steps that repeat are a run that was resumed


def _prepare_values(x: Any, stream: object) -> Source:
    """A masked element is NaN."""
    found = adapt(x, {}, stream)
    if found.mask is None:
        return acquire(found.values, stream)
    source = acquire(fill_with_nan(found), stream)
    if source.fields[2] == CUDA:  # PyTorch has filled it, on its current stream
        source.behind(current_torch_stream(sys.modules["torch"], source.fields[3]))
    return source


def is_on_cuda(step: object) -> bool:
    return getattr(step, "is_cuda", False) or hasattr(step, "__cuda_array_interface__")


def prepare_step(step: object, beside: Source, stream: object) -> list[Source]:
    """For a CUDA scalar, or None. The host waits for its value only if `beside` is on another device."""
    if step is None:
        return []
    source = acquire_beside("step", step, beside, stream)
    return [source if source.fields[2:4] == beside.fields[2:4] else prepare_plot(number("step", step), None)]


@lists_options
def render(x: object, *, stream: object = None, **options: Any) -> Picture:
    """Paints x at one pixel per element, with no window. Blocks until its stream has reached it."""
    (source, *_layers), packed = prepare(x, options, pack(options), stream)
    picture = Picture(*_core.picture_size(source.fields, packed))
    claim_driver()
    device = source.fields[2:4]
    if device[0] == CUDA:
        from . import _cuda

        _cuda.finish(device[1], source.stream)
    with _lock:
        if device not in _painters:
            _painters[device] = _core.painter_create(*device)
        pixels = _core.address_of(picture._rgba), len(picture._rgba)
        _core.render(_painters[device], source.fields, packed, source.stream, *pixels)
    return picture
