"""Input events, between their Python names and the library's numbers."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from ._options import choose

Received = tuple[int, int, int, int, int, float, float, float, int, bytes | None, bytes | None, int, float, float]

_TYPES = ("key_down", "key_up", "button_down", "button_up", "move", "leave", "scroll", "drop")
_KEYS = {
    -1: "unknown",
    32: "space",
    256: "escape",
    257: "enter",
    258: "tab",
    259: "backspace",
    262: "right",
    263: "left",
    264: "down",
    265: "up",
}
# Events call these key266, key290 and so on, as they do every key that _KEYS lacks.
_CODES = {name: code for code, name in _KEYS.items()} | {"page_up": 266, "page_down": 267}
_CODES |= {f"f{number}": 289 + number for number in range(1, 13)}
_BUTTONS, _MODIFIERS = ("left", "right", "middle"), ("shift", "control", "alt")


class _EventTuple(NamedTuple):
    type: str
    key: str | None
    button: str | None
    buttons: frozenset[str]
    modifiers: frozenset[str]
    scroll: float
    x: float
    y: float
    tile: int | None
    name: str | None
    path: str | None


class Event(_EventTuple):
    """x and y are the cursor's column and row in the tensor, and tile is None if it is on no element.

    It is a named tuple of eleven fields. repeat, window_x and window_y are attributes beside those: copies, pickles and
    _replace keep them, while unpacking, comparison and _asdict leave them out."""

    _repeat, _window_x, _window_y = False, 0.0, 0.0  # for _make, which bypasses __new__

    def __new__(
        cls, *fields: Any, repeat: bool = False, window_x: float = 0.0, window_y: float = 0.0, **named: Any
    ) -> Self:
        event = super().__new__(cls, *fields, **named)
        event._repeat, event._window_x, event._window_y = repeat, window_x, window_y
        return event

    @property
    def repeat(self) -> bool:
        """Whether the key of a key_down was down already, and the keyboard repeats it."""
        return self._repeat

    @property
    def window_x(self) -> float:
        """The cursor, in pixels from the window's left edge."""
        return self._window_x

    @property
    def window_y(self) -> float:
        """The cursor, in pixels from the window's top edge."""
        return self._window_y

    def _replace(self, /, **changes: Any) -> Self:
        beside = {name: changes.pop(name, getattr(self, name)) for name in ("repeat", "window_x", "window_y")}
        return type(self)(*super()._replace(**changes), **beside)

    __replace__ = _replace  # for copy.replace


def _names(bits: int, names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for place, name in enumerate(names) if bits >> place & 1)


def _key_name(code: int) -> str:
    return _KEYS.get(code) or (chr(code).lower() if 0 < code < 128 else f"key{code}")


def decode(fields: Received) -> Event:
    """Never raises: keys come from any keyboard, and a pane's name from any program that publishes."""
    kind, code, button, buttons, modifiers, scroll, x, y, tile, name, path, repeat, window_x, window_y = fields
    return Event(
        _TYPES[kind - 1] if 1 <= kind <= len(_TYPES) else "unknown",
        _key_name(code) if code else None,
        min(_names(button, _BUTTONS), default=None),
        _names(buttons, _BUTTONS),
        _names(modifiers, _MODIFIERS),
        scroll,
        x,
        y,
        tile if tile >= 0 else None,
        None if name is None else name.decode(errors="replace"),
        os.fsdecode(path) if path else None,
        repeat=bool(repeat),
        window_x=window_x,
        window_y=window_y,
    )


def _key_code(key: str | None) -> int:
    if isinstance(key, str):
        if key in _CODES:
            return _CODES[key]
        if len(key) == 1 and " " <= key <= "~":
            return ord(key.upper())
        if key.startswith("key") and key[3:].isdecimal() and len(key) <= 6:
            return int(key[3:])
    raise ValueError(f"key is {key!r}; expected an ASCII character or one of {', '.join(_CODES)}")


def encode(kind: str, key: str | None, button: str, modifiers: Iterable[str]) -> tuple[int, int, int, int]:
    held = {modifiers} if isinstance(modifiers, str) else set(modifiers)
    if key is not None and not kind.startswith("key"):
        raise ValueError(f"a {kind} event has no key, and was given {key!r}; a button goes in button=")
    return (
        1 + choose("type", kind, _TYPES),
        _key_code(key) if kind.startswith("key") else 0,
        1 << choose("button", button, _BUTTONS),
        sum(1 << choose("a modifier", name, _MODIFIERS) for name in held),
    )
