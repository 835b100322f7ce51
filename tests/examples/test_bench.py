"""The benchmark runs briefly. It checks each row's output itself; no test looks at a time."""

import json

import pytest
from support import CUDA, finish, run, start


@pytest.mark.plain
@pytest.mark.part("rows")
def test_every_row_runs_and_is_right(x_server):
    """In several processes, side by side, since most of the time goes to starting drivers and windows."""
    env = x_server.env | {"CUDA_VISIBLE_DEVICES": None if CUDA else ""}
    conversions = "convert/!(read-*|write-*)" if CUDA else "convert/*"  # a GPU has over a hundred of those
    parts = [
        f"@({conversions}|@(frame|glside|ring|roundtrip|readback|graph)/*)",
        "@(paint|browser|window|interact)/*",
        *["producer/*"] * CUDA,
    ]
    started = [start("tensorpane-bench", "--quick", "--json", "--only", part, env=env) for part in parts]
    done, *others = (finish(process, timeout=280) for process in started)
    report = json.loads(done.stdout)
    report["rows"] += [row for other in others for row in json.loads(other.stdout)["rows"]]
    names = {row["name"] for row in report["rows"]}
    assert report["gpu"] and report["driver"]
    assert all(0 < row["min_us"] <= row["median_us"] <= row["max_us"] and "x" in row["size"] for row in report["rows"])
    assert {"convert/copy", "convert/tensorpane", "frame/vk-ring-8", "frame/vk-transfer", "readback/vk-ring-3"} <= names
    assert ({"frame/gl-host", "readback/gl-surface", "producer/vk-relay", "producer/vk-feed"} <= names) == CUDA
    assert {"ring/resize", "convert/volume", "browser/slow-link"} <= names and ("convert/mip" in names) == CUDA
    assert {"paint/publish-layers", "paint/built-in", "paint/layers", "paint/points", "paint/shader"} <= names
    assert {"paint/robust", "paint/curve", "interact/browser", "interact/window"} <= names
    assert ({"glside/map", "glside/map-batch-8", "glside/ring-1", "glside/ring-3", "glside/ring-8"} <= names) == CUDA
    queue_rows = {"frame/vk-queue", "frame/gl-no-cuda", "roundtrip/gl", "roundtrip/vk-turns", "roundtrip/vk-queue"}
    assert (queue_rows | {"readback/vk-queue"} <= names) == CUDA
    assert ({"graph/reduce-gl", "graph/reduce-queue", "graph/500-gl", "graph/500-queue"} <= names) == CUDA
    watched = {"window/relay", "producer/cuda-only", "producer/vk-direct-wanted", "producer/vk-window-wanted"}
    plots = {"producer/plot", "producer/plot-watched", "producer/plot-graph"}
    assert (watched | plots | {"producer/vk-browser"} <= names) == CUDA
    assert all(row["cores"] > 0 for row in report["rows"] if row["name"] in ("window/relay", "producer/vk-feed"))
    assert ("no GPU" in done.stderr) != CUDA


@pytest.mark.host
@pytest.mark.plain
def test_measuring_nothing_is_a_failure():
    done = run("tensorpane-bench", "--only", "frame", status=1)
    assert "No row that can run here matches 'frame'" in done.stderr and not done.stdout
