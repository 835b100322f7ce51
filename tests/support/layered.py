"""The rules of docs/layers.md in NumPy, matplotlib and Pillow."""

import math

import matplotlib
import numpy as np
from PIL import Image, ImageDraw
from reference import MAGENTA, as_numbers, as_tiles, guess_layout, is_integer, label_colour, render, stored

GREEN, YELLOW, RED, WHITE = (0, 255, 0), (255, 255, 0), (255, 0, 0), (255, 255, 255)


def overlay_colours(overlay, cmap):
    """[..., RGB], and where it is not clear."""
    if is_integer(overlay.dtype) or overlay.dtype == bool:
        colours = [label_colour(value, overlay.dtype.kind != "u") for value in stored(overlay).flat]
        return np.reshape(colours, (*overlay.shape, 3)), overlay != 0
    values = as_numbers(overlay)
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    colours = 255 * matplotlib.colormaps[cmap](np.nan_to_num((values - low) / (high - low)).clip(0, 1))[..., :3]
    colours[np.isnan(values)] = MAGENTA[:3]
    return colours, np.ones(overlay.shape, bool)


def shapes_on(tile, shapes, coordinates):
    for index, row in enumerate(as_numbers(shapes) if shapes is not None else []):
        if not np.isnan(row).any() and (len(row) == coordinates or row[0] == tile):
            yield index, [math.floor(number) for number in row[-coordinates:]]


def render_layers(array, overlay=None, overlay_alpha=0.5, boxes=None, labels=None, lines=None, points=None, **options):
    """[height, width, RGB] of an opaque picture. Lines must be level or upright, as no rule says where others step."""
    count, height, width, _ = as_tiles(array, options.get("layout") or guess_layout(array.shape, array.dtype)).shape
    step = -1 if options.get("origin") == "lower" else 1
    result = render(array, **options)[..., :3].astype(float)
    if overlay is not None:
        colours, shown = overlay_colours(overlay.reshape(-1, *overlay.shape[-2:]), options.get("cmap", "viridis"))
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
        for index, (x0, y0, x1, y1) in shapes_on(tile, boxes, 4):
            colour = GREEN if labels is None else label_colour(int(labels[index]), True) if labels[index] else WHITE
            draw.line([x0, y0, x1, y0, x1, y1, x0, y1, x0, y0], colour)
        for _, ends in shapes_on(tile, lines, 4):
            draw.line(ends, YELLOW)
        for _, place in shapes_on(tile, points, 2):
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
