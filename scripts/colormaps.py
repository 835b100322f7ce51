#!/usr/bin/env python3
"""Prints src/picture/paint/colormaps.c from the colour maps in the installed matplotlib, and chooses the labels'."""

import colorsys
import itertools
from typing import Any

import matplotlib
import numpy as np

NAMES = [
    "viridis",
    "magma",
    "inferno",
    "plasma",
    "cividis",
    "turbo",
    "gray",
    "coolwarm",
    "jet",
    "hot",
    "RdBu",
    "twilight",
]
PER_LINE = 11
LABELS, BY_HUE = 256, 21

HEAD = """\
/* Made by scripts/colormaps.py, from the entries of matplotlib's colour maps. The script chooses those of labels.
 *
 * viridis, magma, inferno, plasma: Stefan van der Walt, Nathaniel Smith and, for viridis, Eric Firing (CC0).
 * cividis: Jamie Nunez, Christopher Anderton and Ryan Renslow, Pacific Northwest National Laboratory.
 * turbo: Anton Mikhailov, Google (Apache-2.0).
 * coolwarm: Kenneth Moreland, Sandia National Laboratories.
 * RdBu: Cynthia Brewer, ColorBrewer (Apache-2.0).
 * twilight: Bastian Bechtold. */
#include "picture/paint/painter.h"

/* clang-format off */
const tp_palette tp_palettes[TP_COLORMAP_COUNT + 1] = {"""


def to_cielab(colours: Any) -> Any:
    linear = np.where(colours > 0.04045, ((colours + 0.055) / 1.055) ** 2.4, colours / 12.92)
    primaries = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    xyz = linear @ primaries.T / primaries.sum(1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.c_[116 * y - 16, 500 * (x - y), 200 * (y - z)]


def label_colours() -> list[Any]:
    """Black, then hues a golden angle apart as in shaders/layers.glsl, and then each as far as can be from the rest."""
    chosen: list[Any] = [(0, 0, 0)]
    for label in range(1, BY_HUE):
        low, high = [(0.45, 1), (0.15, 0.95), (0.1, 0.65)][label % 3]
        chosen.append(colorsys.hsv_to_rgb((label * 0x9E3779B9 % 2**32 >> 16) / 65536, 1 - low / high, high))
    candidates = np.array(list(itertools.product(np.arange(0, 256, 5) / 255, repeat=3)))
    places = to_cielab(candidates)
    distances = np.where(places[:, 0] > 20, np.inf, 0)  # a darker one would be lost on a dark picture
    taken = [*chosen, (1, 0, 1), (1, 1, 1)]  # NaN's, and that of a box with the label 0
    while len(chosen) < LABELS:
        for place in to_cielab(np.array(taken)):
            distances = np.minimum(distances, np.linalg.norm(places - place, axis=1))
        taken = [candidates[distances.argmax()]]
        chosen += taken
    return chosen


def main() -> None:
    print(HEAD)
    maps = {name: matplotlib.colormaps[name](range(matplotlib.colormaps[name].N))[:, :3] for name in NAMES}
    for name, colours in (maps | {"labels": label_colours()}).items():
        words = ["0x" + "".join(f"{round(255 * part):02x}" for part in colour) + "," for colour in colours]
        print(f"    [TP_COLORMAP_{name.upper()}] = {{{len(words)}, (const uint32_t[]){{")
        for start in range(0, len(words), PER_LINE):
            print("        " + " ".join(words[start : start + PER_LINE]))
        print("    }},")
    print("};\n/* clang-format on */")


if __name__ == "__main__":
    main()
