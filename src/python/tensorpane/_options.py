"""Picture options, from keywords to what the extension takes, by the library's table."""

import array
import functools
import operator
import os
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from . import _core

_Function = TypeVar("_Function")
Options = dict[str, Any]
Setting = tuple[str, int, object, int]  # for tp_picture_set: a name, a type, bytes or a tensor's fields, and a count

SWITCH, CHOICE, NUMBERS, INTEGERS, TEXT, PATH, TENSOR, TEXTS, TICKS = range(1, 10)  # tp_option_type
TABLE = [row for row in map(_core.describe_option, range(_core.MAX_OPTIONS)) if row]
# The types that each keyword takes. An option with no help is not for users to set.
TYPES = {name: [row[1] for row in TABLE if row[0] == name] for name, _, about, _ in TABLE if about}
LAYERS = {name for name, types in TYPES.items() if TENSOR in types or TICKS in types}
MAX_RATED_NAMES = 16384


def lists_options(function: _Function) -> _Function:
    """Adds the picture options to a function's help."""
    lines = []
    for name, kind, about, choices in TABLE:
        if about:
            values = ", as {axis: names}" if kind == TICKS else f": {choices}" if choices else ""
            lines.append(f"        {name + '=':15} {about}{values}")
    function.__doc__ = "\n".join([function.__doc__ or "", "", "    Picture options:", *lines])
    return function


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
        raise _core.BadValueError(f"{name} is a CUDA tensor, which cannot be read while a graph is being captured")


def c_string(text: str | bytes) -> bytes:
    return (text if isinstance(text, bytes) else text.encode(errors="replace")).replace(b"\0", b"?")


def pointers_to(texts: Sequence[bytes]) -> bytes:
    """An array of C strings that ends with NULL. The caller keeps the texts alive."""
    return array.array("Q", [*map(_core.address_of, texts), 0]).tobytes()


def number(name: str, value: Any) -> float:
    refuse_readback(name, value)
    try:
        return float(value)
    except OverflowError:
        raise _core.BadValueError(f"{name} is too large for a float") from None
    except (TypeError, ValueError):
        raise TypeError(f"{name} is {value!r}; expected a number") from None


def _integer(name: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} has {value!r}; expected an integer, or a sequence of them")
    return max(min(operator.index(value), 2**62), -(2**62))


def _setting(name: str, value: Any) -> Setting:
    kind = TYPES[name][0]
    refuse_readback(name, value)
    if kind == SWITCH:
        return name, kind, b"\1" if value else b"\0", 0
    if kind in (NUMBERS, INTEGERS):
        many = hasattr(value, "__iter__") and getattr(value, "ndim", 1) > 0 and not isinstance(value, str)
        if name == "overlay_range" and not many:
            raise TypeError(f"{name} is {value!r}; expected two numbers")
        code, convert = ("d", number) if kind == NUMBERS else ("q", _integer)
        numbers = array.array(code, [convert(name, each) for each in value] if many else [convert(name, value)])
        return name, kind, numbers.tobytes(), len(numbers)
    if PATH in TYPES[name] and isinstance(value, os.PathLike):
        return name, PATH, os.fsencode(os.path.abspath(value)), 0
    if not isinstance(value, str):
        expected = "GLSL as a str, or a Path" if name == "shader" else "a str"
        raise TypeError(f"{name} is of type {type(value).__name__}; expected {expected}")
    if name == "shader" and "(" not in value and "\n" not in value:
        raise ValueError(f"shader is {value[:80]!r}, which is no GLSL; give a file as a pathlib.Path")
    return name, CHOICE if kind == CHOICE else TEXT, c_string(value), 0


_cached_setting = functools.lru_cache(256, typed=True)(_setting)  # a loop gives most options the same value each time


def is_layer(name: str, value: object) -> bool:
    """Whether one of LAYERS is given as a tensor or as texts, which _layers.gather takes care of."""
    return value is not None and not (CHOICE in TYPES[name] and isinstance(value, str))


def _check_ticks(ticks: object) -> None:
    if not isinstance(ticks, Mapping) or not all(
        hasattr(axis, "__index__")
        and hasattr(names, "__iter__")
        and not isinstance(names, str | bytes | set | frozenset | Mapping)
        for axis, names in ticks.items()
    ):
        raise TypeError("ticks must be a dict from the number of an axis to a list of names, such as {0: ['a', 'b']}")


def pack(options: Options) -> list[Setting]:
    """Checks the options, and converts all but the layers."""
    settings: list[Setting] = []
    for name, value in options.items():
        if name not in TYPES:
            raise TypeError(f"there is no option {name!r}; there are {', '.join(TYPES)} and stream")
        if name == "ticks" and value is not None:
            _check_ticks(value)
        if value is not None and not (name in LAYERS and is_layer(name, value)):
            settings.append((_cached_setting if type(value) in (str, bool, int, float) else _setting)(name, value))
    if settings:
        _core.check_settings(settings)
    return settings
