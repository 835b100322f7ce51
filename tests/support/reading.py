"""Reads the window's text back from a screenshot, by matching it with the same font as Pillow draws it."""

import functools
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSansMono.ttf"
CHARACTERS = [chr(code) for code in range(33, 127)] + ["…", "\ufffd", "é", "λ"]


@functools.cache
def templates(pixels):
    font = ImageFont.truetype(FONT, pixels, layout_engine=ImageFont.Layout.BASIC)
    shapes = []
    for character in CHARACTERS:
        image = Image.new("L", (round(font.getlength("0")), sum(font.getmetrics())))
        ImageDraw.Draw(image).text((0, 0), character, 255, font)
        shapes.append(np.asarray(image, float))
    return np.array(shapes)


def read(strip, pixels=13):
    """The light text in a strip of a screenshot, all of which must be on one line."""
    shapes = templates(pixels)
    height, width = shapes.shape[1:]
    units = shapes.reshape(len(shapes), -1) / np.linalg.norm(shapes, axis=(1, 2))[:, None]
    light = strip.max(-1).astype(float)
    ink = (light - np.median(light)).clip(0)

    # Text that is aligned to the right has another grid of characters, so each run between wide gaps is read alone.
    inked = np.flatnonzero(ink.max(0) > 30)
    cuts = (inked[:-1] + width)[np.diff(inked) > 2 * width]
    runs = [np.pad(run, [(3, 3), (width, width)]) for run in np.split(ink, cuts, axis=1)]

    def on_grid(rows):
        count = rows.shape[1] // width
        scores = rows[:, : count * width].reshape(height, count, width).transpose(1, 0, 2).reshape(count, -1) @ units.T
        return (scores.max(1) ** 2).sum(), "".join(
            CHARACTERS[row.argmax()] if row.max() > 60 else " " for row in scores
        )

    lines = [
        [max(on_grid(run[y : y + height, x:]) for x in range(width)) for run in runs]
        for y in range(len(runs[0]) - height + 1)
    ]
    best = max(lines, key=lambda line: sum(score for score, _ in line))
    return " ".join(" ".join(text for _, text in best).split())
