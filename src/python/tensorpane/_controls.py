"""The calls that declare a control and return its value. A Viewer has them, and so has the job as a whole."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _core
from ._camera import Camera, Vector, up_axis, vector

if TYPE_CHECKING:
    from ._events import Event

_Choice = TypeVar("_Choice")
_FIRST: Any = object()


class Controls:
    """docs/controls.md is the guide. Any thread may make these calls, and none of them waits."""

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
        return _core.slider(self._controls(), name, low, high, low if default is None else default, log)

    def checkbox(self, name: str, default: bool = False) -> bool:
        """Whether the box is ticked."""
        return _core.checkbox(self._controls(), name, default)

    def choice(self, name: str, choices: Iterable[_Choice], default: _Choice = _FIRST) -> _Choice:
        """One of the choices, which are shown as str() gives them. It is `default`, or else the first, at first."""
        if isinstance(choices, str):
            raise TypeError(f"the choices of {name!r} are the one str {choices!r}; expected a list of them")
        values = tuple(choices)
        if not values or not (default is _FIRST or default in values):
            raise ValueError(
                f"the default of {name!r} is not among its choices" if values else f"{name!r} has no choices"
            )
        first = 0 if default is _FIRST else values.index(default)
        return values[_core.choice(self._controls(), name, tuple(map(str, values)), first)]

    def button(self, name: str) -> bool:
        """True once for each press."""
        return _core.button(self._controls(), name)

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
        return Camera(holder, name, _core.camera(holder, name, *pose, fov, size, others, full_size))

    def _events_of(self, name: str) -> list["Event"]:
        found = list(iter(lambda: _core.next_event(self._controls(), name), None))
        if not found:
            return []
        from ._events import decode

        return list(map(decode, found))
