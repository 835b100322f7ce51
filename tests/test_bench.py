"""The benchmark runs briefly. It checks each row's output itself; no test looks at a time."""

import json

import pytest
from support import CUDA, run


@pytest.mark.plain
def test_every_row_runs_and_is_right(x_server):
    done = run(
        "tensorpane-bench", "--quick", "--json", env=x_server.env | {"CUDA_VISIBLE_DEVICES": None if CUDA else ""}
    )
    report = json.loads(done.stdout)
    names = {row["name"] for row in report["rows"]}
    assert report["gpu"] and report["driver"]
    assert all(0 < row["min_us"] <= row["median_us"] <= row["max_us"] and "x" in row["size"] for row in report["rows"])
    assert {"convert/copy", "convert/tensorpane", "frame/vk-ring-8", "frame/vk-transfer", "readback/vk-ring-3"} <= names
    assert ({"frame/gl-host", "readback/gl-surface", "producer/vk-relay", "producer/vk-feed"} <= names) == CUDA
    assert {"ring/resize", "convert/volume"} <= names and ("convert/mip" in names) == CUDA
    queue_rows = {"frame/vk-queue", "frame/gl-no-cuda", "roundtrip/gl", "roundtrip/vk-turns", "roundtrip/vk-queue"}
    assert (queue_rows | {"readback/vk-queue"} <= names) == CUDA
    watched = {"window/relay", "producer/vk-direct-wanted", "producer/vk-window-wanted"}
    assert (watched <= names) == CUDA
    assert all(row["cores"] > 0 for row in report["rows"] if row["name"] in ("window/relay", "producer/vk-feed"))
    assert ("no GPU" in done.stderr) != CUDA
