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
    """The light text in a strip of a screenshot. All of it must be on one line, and on one grid of characters."""
    shapes = templates(pixels)
    height, width = shapes.shape[1:]
    units = shapes.reshape(len(shapes), -1) / np.linalg.norm(shapes, axis=(1, 2))[:, None]
    light = strip.max(-1).astype(float)
    ink = np.pad((light - np.median(light)).clip(0), [(3, 3), (width, width)])
    best = (-1, "")
    for y in range(len(ink) - height + 1):
        for x in range(width):
            count = (ink.shape[1] - x) // width
            cells = ink[y : y + height, x : x + count * width].reshape(height, count, width).transpose(1, 0, 2)
            scores = cells.reshape(count, -1) @ units.T
            if (total := (scores.max(1) ** 2).sum()) > best[0]:
                best = (total, "".join(CHARACTERS[row.argmax()] if row.max() > 60 else " " for row in scores))
    return " ".join(best[1].split())
