#!/usr/bin/env python3
"""Prints src/paint/colormaps.c from the colour maps in the installed matplotlib."""

import matplotlib

NAMES = ["viridis", "magma", "inferno", "plasma", "cividis", "turbo", "gray", "coolwarm"]
PER_LINE = 11

HEAD = """\
/* Made by scripts/colormaps.py, which samples matplotlib's colour maps at 256 points.
 *
 * viridis, magma, inferno, plasma: Stefan van der Walt, Nathaniel Smith and, for viridis, Eric Firing (CC0).
 * cividis: Jamie Nunez, Christopher Anderton and Ryan Renslow, Pacific Northwest National Laboratory.
 * turbo: Anton Mikhailov, Google (Apache-2.0).
 * coolwarm: Kenneth Moreland, Sandia National Laboratories. */
#include "paint/painter.h"

/* clang-format off */
const uint32_t tp_colormaps[TP_COLORMAP_LABELS][256] = {"""


def main() -> None:
    print(HEAD)
    for name in NAMES:
        colours = (matplotlib.colormaps[name](index)[:3] for index in range(256))
        words = ["0x" + "".join(f"{round(255 * part):02x}" for part in colour) + "," for colour in colours]
        print(f"    [TP_COLORMAP_{name.upper()}] = {{")
        for start in range(0, len(words), PER_LINE):
            print("        " + " ".join(words[start : start + PER_LINE]))
        print("    },")
    print("};\n/* clang-format on */")


if __name__ == "__main__":
    main()
