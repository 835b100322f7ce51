"""Picture options, from keywords to what the extension takes."""

import operator
import os
import sys
import time
from collections.abc import Sequence
from typing import Any, TypedDict

Triple = tuple[float, ...]
Text = bytes | None
# A tp_picture, but for its layers.
Packed = tuple[int, int, int, float, float, Triple, Triple, int, float, int, Text, Text, Text, tuple[int, ...], float]

LAYOUTS = ("auto", "hw", "hwc", "chw", "nhw", "nhwc", "nchw")
COLORMAPS: tuple[str, ...] = ("viridis", "magma", "inferno", "plasma", "cividis", "turbo", "gray", "coolwarm", "labels")
COLORMAPS += ("jet", "hot", "RdBu", "twilight")
SCALES = ("auto", "minmax", "robust", "symmetric", "log")
LAYERS = ("overlay", "boxes", "lines", "points", "labels")
BGR, REVERSED, COLORMAP, SHARD, STEP = (1 << bit for bit in range(5, 10))  # of tp_picture's flags
MAX_RATED_NAMES = 16384
DEFAULT: Packed = (0, 0, 0, 0.0, 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0, 0.0, 0, None, None, None, (), 0.0)


class Options(TypedDict, total=False):
    layout: str | None
    axes: str | None
    index: int | Sequence[int] | None
    step: float | None
    cmap: object
    scale: str | None
    bgr: bool
    vmin: float | None
    vmax: float | None
    mean: float | Sequence[float] | None
    std: float | Sequence[float] | None
    per_tile: bool
    columns: int | None
    origin: str
    shader: str | os.PathLike[str] | None
    overlay: object
    overlay_alpha: float | None
    boxes: object
    labels: object
    lines: object
    points: object


class BadValueError(ValueError):
    """An option's value is wrong in a way that a job's data can cause."""


class Pacer:
    """Says which calls a `rate` lets through, and counts them all, so that a frame's step is still its call's."""

    def __init__(self) -> None:
        self._names: dict[str, list[float]] = {}  # when the next frame is due, and the calls so far

    def is_too_soon(self, name: str, rate: float, options: Options) -> bool:
        """If it is not, the options get a step."""
        now = time.monotonic()
        due, calls = state = self._names.get(name) or [0, 0]
        state[1] += 1
        if now < due:
            return True
        if not hasattr(rate, "__float__"):
            raise TypeError(f"rate is {rate!r}; expected a number of frames a second")
        if not rate > 0:
            raise ValueError(f"rate is {rate}; expected a positive number of frames a second")
        if len(self._names) >= MAX_RATED_NAMES:
            self._names.clear()
        self._names[name] = [now + 1 / float(rate), calls + 1]
        if calls and options.get("step") is None:
            options["step"] = calls
        return False

    def forget(self, name: str | None) -> None:
        """With no name, all of them."""
        if name is None:
            self._names.clear()
        else:
            self._names.pop(name, None)


def refuse_readback(name: str, value: object) -> None:
    if getattr(value, "is_cuda", False) and sys.modules["torch"].cuda.is_current_stream_capturing():
        raise BadValueError(f"{name} is a CUDA tensor, which cannot be read while a graph is being captured")


def choose(name: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(choices)}")
    return choices.index(value)


def _triple(name: str, value: Any) -> Triple:
    try:
        numbers = tuple(map(float, value))
    except TypeError:
        numbers = (float(value),)
    if len(numbers) not in (1, 3):
        raise ValueError(f"{name} has {len(numbers)} numbers; expected one, or three for R, G and B")
    return numbers * (3 // len(numbers))


def _shader(shader: object) -> tuple[bytes | None, bytes | None]:
    """Its text, and its path."""
    if shader is None:
        return None, None
    if isinstance(shader, os.PathLike):
        return None, os.fsencode(os.path.abspath(shader))
    if not isinstance(shader, str):
        raise TypeError(f"shader is of type {type(shader).__name__}; expected GLSL as a str, or a Path")
    if "(" not in shader and "\n" not in shader:
        raise ValueError(f"shader is {shader[:80]!r}, which is no GLSL; give a file as a pathlib.Path")
    return shader.encode(errors="replace"), None


def _colormap(cmap: object) -> tuple[int, int]:
    """Its flags, and its number. A table goes with the layers."""
    if not isinstance(cmap, str):
        return 0, 0
    if (name := cmap.removesuffix("_r")) not in COLORMAPS:
        raise ValueError(
            f"cmap is {cmap!r}; expected one of {', '.join(COLORMAPS)}, with or without _r. "
            "For another of matplotlib's, give the map itself"
        )
    return COLORMAP | REVERSED * (name != cmap), COLORMAPS.index(name)


def step_number(step: Any) -> float | None:
    if step is None:
        return None
    refuse_readback("step", step)
    if not hasattr(step, "__float__"):
        raise TypeError(f"step is {step!r}; expected a number")
    try:
        return float(step)
    except OverflowError:
        raise BadValueError("step is too large for a float") from None


def _axes(axes: object) -> bytes | None:
    """The library checks the letters, since its message has the shape."""
    if axes is not None and not isinstance(axes, str):
        raise TypeError(f"axes is {axes!r}; expected a str with a letter for each axis, such as 'shw'")
    return None if axes is None else axes.encode("ascii", "replace").replace(b"\0", b"?")


def _index(index: Any) -> tuple[int, ...]:
    if index is None:
        return ()
    try:
        numbers = index if isinstance(index, Sequence) or getattr(index, "ndim", 0) > 0 else [index]
        return tuple(max(min(operator.index(number), 2**62), -(2**62)) for number in numbers)
    except TypeError:
        raise TypeError(f"index is {index!r}; expected an integer, or one for each s of axes") from None


def pack(options: Options) -> Packed:
    if not options:
        return DEFAULT
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(
            f"there is no option {min(unknown)!r}; there are {', '.join(Options.__annotations__)} and stream"
        )
    for name, value in options.items():
        if name not in LAYERS and name != "cmap":
            refuse_readback(name, value)
    vmin, vmax, columns = options.get("vmin"), options.get("vmax"), options.get("columns")
    if columns is not None and not 1 <= columns < 2**31:
        raise BadValueError(f"columns is {columns}; expected a whole number from 1")
    mean, std = DEFAULT[5:7]
    if options.get("mean") is not None or options.get("std") is not None:
        mean = _triple("mean", 0 if options.get("mean") is None else options["mean"])
        std = _triple("std", 1 if options.get("std") is None else options["std"])
        if min(std) <= 0:
            raise BadValueError(f"std is {std}; it must be positive")
    lower = choose("origin", options.get("origin", "upper"), ("upper", "lower"))
    alpha, per_tile = options.get("overlay_alpha"), bool(options.get("per_tile"))
    flags, colormap = _colormap(options.get("cmap"))
    flags |= (vmin is not None) | (vmax is not None) << 1 | per_tile << 2 | lower << 3 | (alpha is not None) << 4
    step = step_number(options.get("step"))
    return (
        flags | BGR * bool(options.get("bgr")) | STEP * (step is not None),
        choose("layout", options.get("layout") or "auto", LAYOUTS),
        colormap,
        0.0 if vmin is None else float(vmin),
        0.0 if vmax is None else float(vmax),
        mean,
        std,
        columns or 0,
        0.0 if alpha is None else float(alpha),
        choose("scale", options.get("scale") or "auto", SCALES),
        *_shader(options.get("shader")),
        _axes(options.get("axes")),
        _index(options.get("index")),
        step or 0.0,
    )
