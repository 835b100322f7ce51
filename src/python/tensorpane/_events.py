"""Input events, between their Python names and the library's numbers."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

Received = tuple[int, int, int, int, int, float, float, float, int, bytes | None, bytes | None, int, float, float]

_TYPES = ("key_down", "key_up", "button_down", "button_up", "move", "leave", "scroll", "drop")
# The keys that do not print, as runs of names from GLFW's number for the first.
_RUNS = {
    -1: "unknown",
    32: "space",
    161: "world_1 world_2",
    256: "escape enter tab backspace insert delete right left down up page_up page_down home end",
    280: "caps_lock scroll_lock num_lock print_screen pause",
    290: " ".join(f"f{number}" for number in range(1, 26)),
    320: " ".join(f"keypad_{digit}" for digit in range(10)),
    330: "keypad_decimal keypad_divide keypad_multiply keypad_subtract keypad_add keypad_enter keypad_equal",
    340: "left_shift left_control left_alt left_super right_shift right_control right_alt right_super menu",
}
_KEYS = {code: name for first, names in _RUNS.items() for code, name in enumerate(names.split(), first)}
_CODES = {name: code for code, name in _KEYS.items()}
_BUTTONS, _MODIFIERS = ("left", "right", "middle"), ("shift", "control", "alt")


@dataclass(frozen=True, slots=True)
class Event:
    """One input event, as `events` returns it.

    - `type` is "key_down", "key_up", "button_down", "button_up", "move", "leave", "scroll" or "drop".
    - `key` is a character, or a name such as "space". `repeat` says that the keyboard is repeating a held key.
    - `button` is "left", "right" or "middle". `buttons` has those that are held.
    - `modifiers` has any of "shift", "control" and "alt".
    - `scroll` counts notches of the wheel, away from the user.
    - `x` and `y` are the cursor's column and row in the tensor. `tile` is None if the cursor is on no element.
    - `window_x` and `window_y` are the cursor's position in pixels, from the window's top left corner.
    - `name` is the pane under the cursor, and `path` is the file that was dropped."""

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
    repeat: bool  # the key of a key_down was down already, and the keyboard repeats it
    window_x: float  # the cursor, in pixels from the window's top left corner
    window_y: float


def _names(bits: int, names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for place, name in enumerate(names) if bits >> place & 1)


def _key_name(code: int) -> str:
    return _KEYS.get(code) or (chr(code).lower() if 32 < code < 127 else "unknown")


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
        bool(repeat),
        window_x,
        window_y,
    )


def _choose(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(choices)}")
    return choices.index(value)


def _key_code(key: str | None) -> int:
    if isinstance(key, str):
        if key in _CODES:
            return _CODES[key]
        if len(key) == 1 and " " <= key <= "~":
            return ord(key.upper())
    raise ValueError(f"key is {key!r}; expected an ASCII character or one of {', '.join(_CODES)}")


def encode(kind: str, key: str | None, button: str, modifiers: Iterable[str]) -> tuple[int, int, int, int]:
    held = {modifiers} if isinstance(modifiers, str) else set(modifiers)
    if key is not None and not kind.startswith("key"):
        raise ValueError(f"a {kind} event has no key, and was given {key!r}; a button goes in button=")
    return (
        1 + _choose("type", kind, _TYPES),
        _key_code(key) if kind.startswith("key") else 0,
        1 << _choose("button", button, _BUTTONS),
        sum(1 << _choose("a modifier", name, _MODIFIERS) for name in held),
    )
