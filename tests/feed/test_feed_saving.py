"""watch -o: a feed's exact values, and a video of it."""

import itertools
import os
import signal
import subprocess

import numpy as np
import pytest
from binding import DTYPES
from reference import pattern, random_values, random_view
from support import environment, eventually, finish, run, start


def values_of(publisher, array, **options):
    """The feed is published until the watcher has had a fresh frame."""
    publisher.publish(b"x", array, **options)
    watcher = start("tensorpane", "watch", "--pid", os.getpid(), "x", "-o", "out.npy")
    eventually(lambda: publisher.publish(b"x", array, **options) or watcher.poll() is not None)
    finish(watcher)
    return np.load("out.npy")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_an_npy_file_has_the_exact_values_in_the_tensors_shape(publisher, dtype):
    index = DTYPES.index(dtype)
    rng = np.random.default_rng(index)
    shape = [(2, 3, 5, 7), (5, 7, 3), (7, 5, 2), (2, 1, 3, 2, 5, 7), (), (11,), (3, 7, 5, 4)][index % 7]
    array = random_view(rng, random_values(rng, dtype, shape))
    got = values_of(publisher, array, origin="lower" if index % 2 else None, bgr=True, columns=index % 3, vmax=0)
    expected = array.astype("f4") if dtype.name.startswith(("bfloat", "float8")) else array
    assert (got.dtype, got.shape) == (expected.dtype, shape)
    assert np.array_equal(got, expected, equal_nan=True)


def frames_of(path, height, width):
    command = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    raw = subprocess.run(command, env=environment(), capture_output=True, check=True).stdout
    return np.frombuffer(raw, "u1").reshape(-1, height, width, 3).astype(int)


@pytest.mark.host
@pytest.mark.parametrize("end", ["frames", "signal", "close"])
def test_a_video_runs_until_it_is_ended(publisher, end):
    blocks, steps = (pattern(3, 5) // 2).repeat(16, 0).repeat(16, 1), itertools.count()

    def step():
        publisher.publish(b"x", blocks + np.uint8(next(steps) % 4 * 40))

    step()
    limit = ["--frames", 5] * (end == "frames")
    watcher = start("tensorpane", "watch", "--pid", os.getpid(), "-o", "out.mp4", "--fps", 50, *limit)
    for _ in range(5 * (not limit)):
        eventually(lambda: publisher.wanted(b"x"))
        step()
    if limit:
        eventually(lambda: step() or watcher.poll() is not None)
    else:
        eventually(lambda: publisher.wanted(b"x"))
        watcher.send_signal(signal.SIGINT) if end == "signal" else publisher.close()
    finish(watcher)
    centres = frames_of("out.mp4", 48, 80)[:, 8::16, 8::16] - blocks[8::16, 8::16]
    levels = np.rint(centres.mean((1, 2, 3)) / 40)
    assert np.abs(centres - 40 * levels[:, None, None, None]).max() < 20
    assert len(levels) == 5 if limit else len(set(levels)) > 1


def test_a_video_that_cannot_be_written_is_refused(publisher):
    publisher.publish(b"x", pattern(4, 6))
    assert "No such file" in run("tensorpane", "watch", "--pid", os.getpid(), "-o", "none/out.mp4", status=1).stderr
