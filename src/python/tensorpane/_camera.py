"""Camera: what a job renders its next frame with."""

from collections.abc import Iterable
from typing import Any

from . import _core

Vector = Iterable[Any]
_AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1), "-x": (-1, 0, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}


def vector(name: str, value: Any) -> tuple[float, ...]:
    numbers = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(numbers, list | tuple) or len(numbers) != 3:
        raise TypeError(f"{name} is {numbers!r:.80}; expected three numbers")
    return tuple(numbers)


def up_axis(up: str | Vector) -> tuple[float, ...]:
    if not isinstance(up, str):
        if not any(numbers := vector("up", up)):  # which C takes for the default
            raise ValueError("up is (0, 0, 0); expected a direction")
        return numbers
    if (axis := _AXES.get(up.removeprefix("+"))) is None:
        raise ValueError(f"up is {up!r}; expected one of {', '.join(_AXES)}, or three numbers")
    return axis


class Camera:
    """A camera as it was at one call. Its axes are OpenCV's: x is right, y is down and z is forward.

    `width` and `height` are the pixels to render. `moving` says that a user has moved it in the last 0.2 s, and
    `changed` that it differs from the last call's. The matrices and vectors are NumPy arrays of float32."""

    __slots__ = ("_holder", "_name", "_numbers", "changed", "height", "moving", "width")

    def __init__(self, holder: list[int], name: str, fields: tuple[int, int, bool, bool, bytes]) -> None:
        self._holder, self._name = holder, name
        self.width, self.height, self.moving, self.changed, self._numbers = fields

    def _doubles(self) -> Any:
        import numpy

        return numpy.frombuffer(self._numbers)

    @property
    def c2w(self) -> Any:
        """[4, 4], from the camera to the world."""
        return self._doubles()[:16].reshape(4, 4).astype("f4")

    @property
    def w2c(self) -> Any:
        """[4, 4], from the world to the camera: the view matrix."""
        import numpy

        return numpy.linalg.inv(self._doubles()[:16].reshape(4, 4)).astype("f4")

    @property
    def K(self) -> Any:  # noqa: N802
        """[3, 3], from the camera to pixels. Pixel (i, j) has its centre at (i + 0.5, j + 0.5)."""
        return self._doubles()[16:25].reshape(3, 3).astype("f4")

    @property
    def target(self) -> Any:
        """[3], the point that it orbits."""
        return self._doubles()[25:].astype("f4")

    def look_at(self, position: Vector, target: Vector) -> None:
        """Moves the camera. The next call of `camera` gives the new pose."""
        _core.look_at(self._holder, self._name, vector("position", position), vector("target", target))

    def __repr__(self) -> str:
        at = ", ".join(f"{number:.3g}" for number in memoryview(self._numbers).cast("d")[3:12:4])
        return f"<tensorpane.Camera {self._name!r}, {self.width}x{self.height}, at ({at}){', moving' * self.moving}>"
