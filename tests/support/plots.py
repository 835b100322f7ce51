"""Finding a plot's parts in a picture of a viewer."""

import numpy as np
from window import GROUND

FIRST, SECOND, THIRD = (0x5A, 0xA9, 0xFF), (0xFF, 0x9F, 0x43), (0x5C, 0xDC, 0x6C)


def inked(pixels, colour=FIRST, least=0.5):
    """Where at least that part of a pixel has that colour, over the ground. By default a line has, and a band not."""
    towards, offsets = np.subtract(colour, GROUND), pixels.astype(float) - GROUND
    part = offsets @ towards / (towards @ towards)
    return (part >= least) & (np.abs(offsets - part[..., None] * towards).max(-1) < 30 * least / 0.5)


def assert_columns(pixels, steps, values, span=None, colour=FIRST, log=False):
    """A bare plot has a band over each column's extremes and a line through its mean, if columns have many points."""
    height, width = pixels.shape[:2]
    band, line, scale = inked(pixels, colour, 0.17), inked(pixels, colour), np.log if log else np.asarray
    first, last = span or (steps.min(), steps.max())
    columns = np.floor((steps - first) / (last - first) * (width - 1) + 0.5).clip(-2, width + 1).astype(int)
    in_view = scale(values[(columns >= 0) & (columns < width)])
    margin = np.ptp(in_view) / 25

    def rows(numbers):
        return (in_view.max() + margin - scale(numbers)) / (np.ptp(in_view) + 2 * margin) * (height - 1)

    def assert_spans(ink, own, near):
        found = np.flatnonzero(ink)
        assert len(found) and len(found) == np.ptp(found) + 1, x
        assert near.min() - 1.5 <= found[0] <= own.min() + 1 and own.max() - 1 <= found[-1] <= near.max() + 1.5, x

    order = np.argsort(columns, kind="stable")
    groups = np.split(values[order].astype(float), np.searchsorted(columns[order], np.arange(-1, width + 2)))[1:-1]
    means = rows([group.mean() for group in groups[1:-1]])
    for x in range(width):
        assert_spans(band[:, x], rows(groups[x + 1]), rows(np.concatenate(groups[x : x + 3])))
        assert_spans(line[:, x], means[x], means[max(x - 1, 0) : x + 2])


def add(view, name, values, steps=None):
    for number, value in enumerate(values):
        view.plot(name, value, None if steps is None else steps[number])


def nan_columns(pixels):
    return np.flatnonzero((pixels == (255, 0, 255)).all(-1).mean(0) > 0.5).tolist()
