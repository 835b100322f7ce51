"""What an input comes down to."""

from typing import Any, NamedTuple

from ._options import Options


class Input(NamedTuple):
    values: Any  # something that `acquire` takes
    mask: Any = None  # of the same shape, and true where there is no value
    defaults: Options | None = None  # options that its kind implies, unless the caller gives them
    batched: bool = False  # its `layout` or `axes` may leave out its leading axes
    shard: bool = False
    hidden_axes: int = 0  # leading ones that its caller does not see, as inside torch.vmap
    shapes: tuple[tuple[int, ...], ...] = ()  # of the parts of a list, if some have been padded


def as_tiles(ndim: int) -> Options | None:
    """For a batch of tensors with that many axes each. Three planes would otherwise be taken for RGB."""
    return {"layout": "nhw"} if ndim == 2 else None


def list_defaults(count: int, ndim: int) -> Options | None:
    """For a list of that many tensors. A longer one may be the rows of a colour picture, and is left to the guess."""
    return as_tiles(ndim) if count in (3, 4) else None
