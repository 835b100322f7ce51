#!/usr/bin/env python3
"""Draws the chart of frame times: tensorpane-bench --json | scripts/chart.py docs/images/frames.svg"""

import json
import sys

import matplotlib
from matplotlib.figure import Figure

SIZE = "1920x1080"
ROWS = {
    "frame/gl-copy-sync": "OpenGL: copy, then synchronise",
    "frame/gl-surface": "OpenGL: surface write",
    "frame/gl-batch-3": "OpenGL: 3 frames to a map",
    "frame/gl-batch-8": "OpenGL: 8 frames to a map",
    "frame/gl-no-cuda": "OpenGL: no CUDA, the conversion in GLSL",
    "frame/vk-ring-1": "tensorpane: ring of 1",
    "frame/vk-ring-3": "tensorpane: ring of 3",
    "frame/vk-ring-8": "tensorpane: ring of 8",
    "frame/vk-batch-8-ring-3": "tensorpane: ring of 3, 8 images a frame",
    "frame/vk-transfer": "tensorpane: transfer queue (copy, no draw)",
    "frame/vk-queue": "tensorpane: kernel in the queue",
}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    report = json.load(sys.stdin)
    times = {row["name"]: row["median_us"] for row in report["rows"] if row["size"] == SIZE}
    names = [name for name in ROWS if name in times]
    if not names:
        sys.exit(f"the report has no frame rows at {SIZE}")

    matplotlib.rcParams["svg.fonttype"] = "none"
    matplotlib.rcParams["svg.hashsalt"] = "tensorpane"
    figure = Figure((8, 3.9), layout="constrained")
    axes = figure.subplots()
    colours = ["#9aa0ab" if "/gl-" in name else "#21918c" for name in names]
    bars = axes.barh([ROWS[name] for name in names], [times[name] for name in names], color=colours)
    axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"microseconds a frame at {SIZE}, {report['gpu']}")
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
