"""Finding a plot's parts in a picture of a viewer."""

import numpy as np
from window import GROUND

FIRST, SECOND = (0x5A, 0xA9, 0xFF), (0xFF, 0x9F, 0x43)


def inked(pixels, colour=FIRST):
    """Where at least half of a pixel has that colour, over the ground."""
    towards, offsets = np.subtract(colour, GROUND), pixels.astype(float) - GROUND
    part = offsets @ towards / (towards @ towards)
    return (part >= 0.5) & (np.abs(offsets - part[..., None] * towards).max(-1) < 30)


def assert_columns(pixels, steps, values, span=None):
    """A bare plot has each column's least and greatest, where the points are many to a column."""
    height, width = pixels.shape[:2]
    ink = inked(pixels)
    first, last = span or (steps.min(), steps.max())
    columns = np.floor((steps - first) / (last - first) * (width - 1) + 0.5)
    in_view = values[(columns >= 0) & (columns < width)]
    margin = np.ptp(in_view) / 25
    rows = (in_view.max() + margin - values) / (np.ptp(in_view) + 2 * margin) * (height - 1)
    for x in range(width):
        own, near = rows[columns == x], rows[np.abs(columns - x) <= 1]
        found = np.flatnonzero(ink[:, x])
        assert len(found) == np.ptp(found) + 1, x
        assert near.min() - 1.5 <= found[0] <= own.min() + 1 and own.max() - 1 <= found[-1] <= near.max() + 1.5, x


def nan_columns(pixels):
    return np.flatnonzero((pixels == (255, 0, 255)).all(-1).mean(0) > 0.5).tolist()
