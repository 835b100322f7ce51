"""The rules of docs/viewing/layers.md in NumPy, matplotlib and Pillow."""

import math

import matplotlib
import numpy as np
from PIL import Image, ImageDraw
from reference import MAGENTA, as_numbers, as_tiles, guess_layout, is_ordinary, label_colour, render, stored

GREEN, YELLOW, RED, WHITE = (0, 255, 0), (255, 255, 0), (255, 0, 0), (255, 255, 255)


def overlay_colours(overlay, cmap, ends):
    """[..., RGB], and where it is not clear."""
    values = as_numbers(overlay)
    finite = values[is_ordinary(values, overlay.dtype)]
    whole = (finite == np.floor(finite)).all() and finite.max(initial=0) >= 2
    if not ends and (overlay.dtype.kind in "biu" or cmap == "labels" or (whole and not cmap)):
        colours = [label_colour(value, overlay.dtype.kind != "u") for value in stored(overlay).flat]
        return np.reshape(colours, (*overlay.shape, 3)), overlay != 0
    low, high = ends or ((finite.min(), finite.max()) if np.ptp(finite) else (0, 1))
    colours = (
        255 * matplotlib.colormaps[cmap or "viridis"](np.nan_to_num((values - low) / (high - low)).clip(0, 1))[..., :3]
    )
    colours[np.isnan(values)] = MAGENTA[:3]
    return colours, np.ones(overlay.shape, bool)


def shapes_on(tile, shapes):
    """Each shape's index, and its whole numbers."""
    if shapes is not None and np.size(shapes):
        rows, plane = as_numbers(shapes), (tile,) * (shapes.ndim > 2)
        for index, row in enumerate(rows.reshape(-1, *rows.shape[-2:])[tile] if plane else rows):
            if not np.isnan(row).any():
                yield (*plane, index), [math.floor(number) for number in row]


def render_layers(array, overlay=None, overlay_alpha=0.5, boxes=None, labels=None, lines=None, points=None, **options):
    """[height, width, RGB] of an opaque picture. Lines must be level or upright, as no rule says where others step."""
    count, height, width, _ = as_tiles(array, options.get("layout") or guess_layout(array.shape, array.dtype)).shape
    step = -1 if options.get("origin") == "lower" else 1
    ends = options.pop("overlay_range", None)
    result = render(array, has_overlay=overlay is not None, **options)[..., :3].astype(float)
    if overlay is not None:
        colours, shown = overlay_colours(overlay.reshape(-1, *overlay.shape[-2:]), options.get("cmap"), ends)
        nearest = np.ix_(
            *[(2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip((height, width), shown.shape[1:], strict=True)]
        )
    for tile in range(count):
        row, column = divmod(tile, result.shape[1] // width)
        pixels = result[row * height : (row + 1) * height, column * width : (column + 1) * width][::step]
        if overlay is not None:
            plane = tile % len(shown)
            pixels += overlay_alpha * shown[plane][nearest][..., None] * (colours[plane][nearest] - pixels)
        image = Image.fromarray(np.rint(pixels).astype("u1"))
        draw = ImageDraw.Draw(image)
        for index, (x0, y0, x1, y1) in shapes_on(tile, boxes):
            colour = (
                GREEN
                if labels is None
                else label_colour(label, True)
                if (label := int(np.asarray(labels)[index]))
                else WHITE
            )
            draw.line([x0, y0, x1, y0, x1, y1, x0, y1, x0, y0], colour)
        for _, ends in shapes_on(tile, lines):
            draw.line(ends, YELLOW)
        for _, place in shapes_on(tile, points):
            draw.point(place, RED)
        pixels[...] = image
    return result


def assert_layers(got, array, **options):
    """Within 2 of 255, after two roundings."""
    options.pop("host", None)
    expected = render_layers(array, **options)
    assert got.shape[:2] == expected.shape[:2]
    wrong = np.argwhere(np.abs(got[..., :3] - expected).max(-1) > 2)
    assert not len(wrong), f"{len(wrong)} differ; at {wrong[0]}, {got[*wrong[0]]} should be {expected[*wrong[0]]}"
