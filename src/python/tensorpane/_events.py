"""Input events, between their Python names and the library's numbers."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from ._options import choose

Received = tuple[int, int, int, int, int, float, float, float, int, str | None, bytes | None]

_TYPES = ("key_down", "key_up", "button_down", "button_up", "move", "leave", "scroll", "drop")
_KEYS = {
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
_CODES = {name: code for code, name in _KEYS.items()} | {f"f{number}": 289 + number for number in range(1, 13)}
_BUTTONS, _MODIFIERS = ("left", "right", "middle"), ("shift", "control", "alt")


class Event(NamedTuple):
    """x and y are the cursor's column and row in the tensor, and tile is None if it is on no element."""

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


def _names(bits: int, names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for place, name in enumerate(names) if bits >> place & 1)


def decode(fields: Received) -> Event:
    kind, code, button, buttons, modifiers, scroll, x, y, tile, name, path = fields
    key = _KEYS.get(code, chr(code).lower() if code < 128 else f"key{code}") if code else None
    held = _names(buttons, _BUTTONS), _names(modifiers, _MODIFIERS)
    changed = min(_names(button, _BUTTONS), default=None)
    file = os.fsdecode(path) if path else None
    return Event(_TYPES[kind - 1], key, changed, *held, scroll, x, y, tile if tile >= 0 else None, name, file)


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
