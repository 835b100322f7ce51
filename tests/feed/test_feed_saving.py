"""watch -o: a feed's exact values, and a video of it."""

import contextlib
import itertools
import os
import signal
import subprocess

import numpy as np
import pytest
from binding import DTYPES, Feed, Publisher, feed_addresses, lib
from reading import read
from reference import pattern, random_values, random_view
from support import environment, eventually, finish, run, start


def values_of(publisher, array, status=0, **options):
    """The feed is published until the watcher has had a fresh frame."""
    publisher.publish(b"x", array, **options)
    watcher = start("tensorpane", "watch", "--pid", os.getpid(), "x", "-o", "out.npy")
    eventually(lambda: publisher.publish(b"x", array, **options) or watcher.poll() is not None)
    said = finish(watcher, status).stderr
    return said if status else np.load("out.npy")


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


def test_masked_floats_become_nan_and_masked_integers_are_refused(publisher):
    values, mask = pattern(5, 7), pattern(5, 7, seed=1) < 80
    assert ".npz" in values_of(publisher, values, 1, mask=mask) and not os.path.exists("out.npy")
    assert (values_of(publisher, values, mask=mask & False) == values).all()
    for dtype in ("f2", "f4", "f8", "c8"):
        got = values_of(publisher, values.astype(dtype), mask=mask, origin="lower")
        np.testing.assert_array_equal(got, np.where(mask, np.nan, values.astype(dtype)), strict=True)


@pytest.mark.host
def test_no_older_frame_is_saved_after_a_drop(publisher):
    for name in (b"before", b"meanwhile", b"at the end"):
        publisher.publish(name, pattern(5, 7))
    publisher.drop(b"before", b"no room")
    outputs = {"before": "a.npy", "meanwhile": "b.png", "at the end": "c.npy"}
    watchers = [start("tensorpane", "watch", "--pid", os.getpid(), name, "-o", path) for name, path in outputs.items()]
    for name in (b"meanwhile", b"at the end"):
        eventually(lambda name=name: publisher.wanted(name))
        publisher.drop(name, b"no room")
    publisher.close(b"at the end")
    said = [finish(watcher, 1).stderr for watcher in watchers]
    assert all("no room" in each for each in said) and not any(map(os.path.exists, outputs.values()))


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


@pytest.mark.host
def test_a_curves_video_takes_the_last_place_and_ends_with_the_last_points(runtime):
    with contextlib.ExitStack() as others, Publisher() as job:
        job.plot(b"x", 0.0)
        for _ in range(lib.TP_MAX_WATCHERS - 1):
            others.enter_context(Feed(*feed_addresses(pid=os.getpid()))).next()
        watcher = start("tensorpane", "watch", "--pid", os.getpid(), "-o", "out.mkv", "--fps", 0.2)
        assert "recording out.mkv as H.264" in watcher.stderr.readline()
        for value in [*range(500), np.nan]:
            job.plot(b"x", value)
    finish(watcher)
    assert "first NaN at step 501" in read(frames_of("out.mkv", 720, 1280)[-1, :24, -300:])


@pytest.mark.host
def test_a_video_that_cannot_be_written_is_refused(publisher):
    publisher.publish(b"x", pattern(4, 6))
    assert "No such file" in run("tensorpane", "watch", "--pid", os.getpid(), "-o", "none/out.mp4", status=1).stderr
