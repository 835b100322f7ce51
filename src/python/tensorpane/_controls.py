"""The calls that declare a control and return its value. A Viewer has them, and so has the job as a whole."""

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _core
from ._camera import Camera, Vector, up_axis, vector
from ._render import check_name

if TYPE_CHECKING:
    from ._events import Event

_Choice = TypeVar("_Choice")
_FIRST: Any = object()


def _explain(name: object, **numbers: object) -> None:
    """Raises for the first argument of the wrong type. The extension knows them only by their places."""
    check_name(name)
    for word, value in numbers.items():
        if not hasattr(value, "__float__") or getattr(value, "shape", ()) not in ((), (1,)):
            raise TypeError(f"{word} of {name!r} is {value!r:.80}; expected a number") from None


def _index_of(default: object, values: tuple[object, ...], texts: tuple[str, ...]) -> int:
    """By its text first, since arrays cannot be compared, and False equals 0. One past the last if it is missing."""
    if (text := str(default)) in texts:
        return next((index for index, value in enumerate(values) if value is default), texts.index(text))
    with contextlib.suppress(ValueError, RuntimeError):
        return values.index(default)
    return len(values)


class Controls:
    """docs/viewing/controls.md is the guide. Any thread may make these calls, and none of them waits."""

    _FIRST_PANE = ""

    def _controls(self) -> list[int]:
        """As the extension takes them."""
        raise NotImplementedError

    @overload
    def slider(self, name: str, low: int, high: int, default: int | None = None, log: bool = False) -> int: ...
    @overload
    def slider(self, name: str, low: float, high: float, default: float | None = None, log: bool = False) -> float: ...
    def slider(self, name: str, low: float, high: float, default: float | None = None, log: bool = False) -> float:
        """A number from low to high, which is `default`, or else low, until a user sets it.

        It is an int if all those numbers are. Bounds that change clamp it."""
        try:
            return _core.slider(self._controls(), name, low, high, low if default is None else default, log)
        except TypeError:
            _explain(name, low=low, high=high, default=0 if default is None else default)
            raise

    def checkbox(self, name: str, default: bool = False) -> bool:
        """Whether the box is ticked."""
        return _core.checkbox(self._controls(), check_name(name), default)

    def choice(self, name: str, choices: Iterable[_Choice], default: _Choice = _FIRST) -> _Choice:
        """One of the choices, which are shown as str() gives them. It is `default`, or else the first, at first."""
        if isinstance(choices, str):
            raise TypeError(f"the choices of {name!r} are the one str {choices!r}; expected a list of them")
        values = tuple(choices)
        texts = tuple(map(str, values))
        first = 0 if default is _FIRST else _index_of(default, values, texts)
        index = _core.choice(self._controls(), check_name(name), texts, first)
        return values[index] if values else cast(_Choice, None if default is _FIRST else default)

    def button(self, name: str) -> bool:
        """True once for each press."""
        return _core.button(self._controls(), check_name(name))

    def camera(
        self,
        name: str | None = None,
        *,
        position: Vector | None = None,
        target: Vector = (0, 0, 0),
        up: str | Vector = "z",
        fov: float = 50,
        size: tuple[int, int] = (640, 480),
        panes: Iterable[str] = (),
        full_size: bool = False,
    ) -> Camera:
        """The camera of the pane of that name, and of the panes "name/..." and `panes`. Call it once in each step.

        It starts at `position`, or 3 units from the target. `fov` is vertical, in degrees. It has `size` until a viewer
        shows its pane. While it moves its size may shrink so that the job keeps up, unless `full_size` is set."""
        name, holder = self._FIRST_PANE if name is None else name, self._controls()
        at = vector("target", target)
        pose = at if position is None else vector("position", position), at, up_axis(up)
        others = (panes,) if isinstance(panes, str) else tuple(panes)
        if fov == 0:  # which C takes for the default
            raise ValueError(f"the field of view of {name!r} is 0; expected over 0 and under 180 degrees")
        try:
            return Camera(holder, name, _core.camera(holder, name, *pose, fov, size, others, full_size))
        except TypeError:
            _explain(name, fov=fov)
            if not isinstance(size, tuple | list) or len(size) != 2:
                raise TypeError(f"the size of {name!r} is {size!r:.80}; expected (width, height)") from None
            raise

    def _events_of(self, name: str) -> list["Event"]:
        check_name(name)
        found = list(iter(lambda: _core.next_event(self._controls(), name), None))
        if not found:
            return []
        from ._events import decode

        return list(map(decode, found))
