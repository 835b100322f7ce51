#!/usr/bin/env python3
"""Prints src/picture/paint/colormaps.c from the colour maps in the installed matplotlib."""

import matplotlib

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

HEAD = """\
/* Made by scripts/colormaps.py, from the entries of matplotlib's colour maps.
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


def main() -> None:
    print(HEAD)
    for name in NAMES:
        colours = (matplotlib.colormaps[name](index)[:3] for index in range(matplotlib.colormaps[name].N))
        words = ["0x" + "".join(f"{round(255 * part):02x}" for part in colour) + "," for colour in colours]
        print(f"    [TP_COLORMAP_{name.upper()}] = {{{len(words)}, (const uint32_t[]){{")
        for start in range(0, len(words), PER_LINE):
            print("        " + " ".join(words[start : start + PER_LINE]))
        print("    }},")
    print("};\n/* clang-format on */")


if __name__ == "__main__":
    main()
