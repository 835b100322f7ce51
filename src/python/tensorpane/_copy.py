"""Copies between an image and any framework's tensor."""

import sys
from collections.abc import Iterable
from typing import Any, SupportsFloat, TypedDict

from . import _core
from ._sources import Source, acquire, current_torch_stream, from_dlpack
from ._tensor import CUDA, Fields

_SCALE, _FLIP_Y, _COLUMN_MAJOR, _WHOLE = 1, 2, 4, 8
_ZEROS = 0.0, 0.0, 0.0, 0.0
_MOST_CHECKED = 256
_checked: dict[object, Fields] = {}  # PyTorch tensors that have passed _acquire, by _key
PerChannel = SupportsFloat | Iterable[SupportsFloat] | None


class Options(TypedDict, total=False):
    """The keywords of a copy. docs/renderers/from-python.md says what each does."""

    layout: str
    flip_y: bool | None
    column_major: bool
    region: tuple[int, int, int, int] | None
    layer: int
    level: int
    scale: PerChannel
    bias: PerChannel


def _per_channel(name: str, given: Any, default: float) -> tuple[float, ...]:
    given = given.tolist() if hasattr(given, "tolist") else default if given is None else given
    values = tuple(map(float, given)) if isinstance(given, Iterable) else (float(given),)
    if not 1 <= len(values) <= 4:
        raise ValueError(f"{name} has {len(values)} numbers; give one, or one for each channel")
    return (values * 4 if len(values) == 1 else (*values, default, default))[:4]


def _scaling(scale: PerChannel, bias: PerChannel) -> tuple[tuple[float, ...], tuple[float, ...]]:
    scales, biases = _per_channel("scale", scale, 1.0), _per_channel("bias", bias, 0.0)
    if (0, 0) in zip(scales, biases, strict=True):  # which C takes to mean unscaled
        raise ValueError("a channel's scale and bias are both 0; set that channel to 0 yourself")
    return scales, biases


def _key(x: Any) -> object:
    """What decides whether a plain PyTorch tensor passes acquire's checks. Reading it is quicker than checking."""
    try:
        return x.data_ptr(), x.shape, x.stride(), x.dtype, x.get_device(), x.is_neg(), x.untyped_storage().nbytes()
    except RuntimeError:
        return None


def _acquire(x: Any, writing: bool, stream: int, key: object) -> Source:
    # acquire copies some views, and a read into the copy would be lost. from_dlpack refuses those views.
    is_direct = key is not None and not x.is_neg() and not x.is_complex()
    source = acquire(x if writing or is_direct else from_dlpack(x, stream=stream), stream)
    if source.readonly and not writing:
        raise ValueError("the tensor to read into is read-only")
    if is_direct:
        if len(_checked) >= _MOST_CHECKED:
            _checked.clear()
        _checked[key] = source.fields
    return source


def copy(
    image: object,
    x: Any,
    writing: bool,
    stream: int,
    bottom_up: bool,
    /,
    *,
    layout: str = "auto",
    flip_y: bool | None = None,
    column_major: bool = False,
    region: tuple[int, int, int, int] | None = None,
    layer: int = 0,
    level: int = 0,
    scale: PerChannel = None,
    bias: PerChannel = None,
) -> None:
    flags = (_COLUMN_MAJOR if column_major else 0) | (_FLIP_Y if flip_y else 0) | (_WHOLE if region is None else 0)
    is_scaled = scale is not None or bias is not None
    rest: tuple[object, ...] = ()
    if is_scaled or region is not None or layer or level:
        if region is not None and (len(region) != 4 or min(region[2:]) < 1):
            raise ValueError(f"region is {region}; expected x, y, width and height, with a positive width and height")
        rest = region or (0, 0, 0, 0), layer, level, *(_scaling(scale, bias) if is_scaled else (_ZEROS, _ZEROS))
        flags |= _SCALE if is_scaled else 0
    torch, source = sys.modules.get("torch"), None
    key = _key(x) if torch and type(x) is torch.Tensor else None
    fields = _checked.get(key)
    if fields is None or (fields[2] == CUDA and stream != current_torch_stream(torch, fields[3])):
        fields = (source := _acquire(x, writing, stream, key)).fields
    _core.image_copy(image, writing, fields, stream, layout, flags, bottom_up and flip_y is None, *rest)
    if source:
        source.hold()
    if torch and not writing and (key or isinstance(x, torch.Tensor)):
        torch.autograd.graph.increment_version(x)  # so that backward refuses what it has saved of x
