"""Curves and lines across processes and machines."""

import os
import subprocess

import numpy as np
import pytest
from binding import DTYPES, Feed, Mirror, Publisher, Remotes, Tensor, check, feed_addresses, ffi, lib
from feeds import listed, saved, shared_bytes
from machines import Machine, through
from plots import assert_columns, inked, nan_columns
from reading import read
from reference import as_numbers, random_values, random_view
from support import environment, eventually, run
from window import HEADER


def points(name, *arguments):
    run("tensorpane", "watch", name, "--pid", os.getpid(), *arguments, "-o", "out.npy")
    return np.load("out.npy")


def add_many(publisher, name, values):
    """From one array on the device, with the calls counted as steps."""
    with Mirror(values) as mirror:
        mirror.tensor.ndim, tensor = 0, mirror.tensor
        for _ in values:
            check(lib.tp_publish_plot(publisher, name, tensor, None, None))
            mirror.tensor.data += values.itemsize


def test_every_type_joins_a_curve_before_anyone_watches(publisher):
    rng = np.random.default_rng(0)
    numbers = [random_values(rng, dtype, (3,))[i : i + 1].copy() for dtype in DTYPES for i in range(3)]
    numbers += [np.array([value]) for value in (np.nan, np.inf, -np.inf, 1 + 2**-52)]
    for step, number in enumerate(numbers):
        publisher.plot(b"x", number, 0.5 - step)
    got, expected = points("x"), np.concatenate([as_numbers(number) for number in numbers])
    assert got.dtype == "f8" and got.shape == (len(numbers), 2) and (got[:, 0] == 0.5 - np.arange(len(got))).all()
    exact = [number.dtype.kind != "c" for number in numbers]
    assert np.array_equal(got[exact, 1], expected[exact], equal_nan=True)
    assert np.allclose(got[:, 1], expected, rtol=1e-6, atol=0, equal_nan=True)
    assert [(row.name, row.contents) for row in listed()] == [("x", f"a curve of {len(numbers)} points")]


@pytest.mark.parametrize(("dtype", "shape"), [("f4", (2,)), ("u1", (4096,)), ("f8", (1, 8195)), ("f2", (4097, 1))])
def test_a_line_is_saved_by_index(publisher, dtype, shape):
    rng = np.random.default_rng(1)
    publisher.plot(b"x", np.zeros(7))
    publisher.plot(b"x", values := random_view(rng, random_values(rng, dtype, shape)))
    expected = np.stack([np.arange(values.size), as_numbers(values).ravel()], 1)
    assert np.array_equal(points("x"), expected, equal_nan=True)


@pytest.mark.plain
@pytest.mark.host
def test_a_million_points_are_all_kept_and_more_are_thinned(publisher):
    values = np.random.default_rng(2).normal(size=2**20 + 1)
    values[12345] = np.nan
    add_many(publisher, b"x", values[:-1])
    assert np.array_equal(points("x"), np.stack([np.arange(2**20), values[:-1]], 1), equal_nan=True)
    publisher.plot(b"x", values[-1])
    steps, kept = points("x").T
    assert len(steps) < 0.7 * 2**20 and (np.diff(steps) > 0).all() and (steps[-(2**19) :] > 2**19).all()
    assert np.array_equal(kept, values[steps.astype(int)], equal_nan=True)
    parts = values[: 2**19].reshape(-1, 1024)
    extremes = 1024 * np.arange(len(parts)) + [np.nanargmin(parts, 1), np.nanargmax(parts, 1)]
    assert np.isin([*extremes.flat, 12345], steps).all()
    eventually(lambda: shared_bytes() < 2**16)


@pytest.mark.host
def test_points_need_no_room_in_the_budget(runtime, monkeypatch):
    monkeypatch.setenv("TENSORPANE_MEMORY", "1kB")
    with Publisher() as job:
        add_many(job, b"x", values := np.arange(10000.0))
        assert (points("x")[:, 1] == values).all()


@pytest.mark.threads
@pytest.mark.parametrize("far", [False, True])
def test_no_point_is_lost_while_watched_or_when_the_job_ends(offscreen, runtime, tmp_path, far):
    machine, view = Machine(tmp_path, "node"), offscreen(101, 67)
    values = np.cumsum(np.random.default_rng(3).normal(size=6000))
    here = {} if far else {"XDG_RUNTIME_DIR": str(runtime.parent)}
    with Remotes(*[machine.via()] * far) as remotes:
        with machine.publisher(**here) as job:
            view.watch(os.getpid(), remotes=remotes)
            for end in (1000, 2000, 3000):
                add_many(job, b"x", values[end - 1000 : end])
                view.until(
                    lambda pixels, end=end: (
                        inked(pixels).any(0).all() and assert_columns(pixels, np.arange(end), values[:end])
                    )
                )
            if far:
                assert (points("x", *through(machine.via()))[:, 1] == values[:3000]).all()
            add_many(job, b"x", values[3000:])  # nobody is asking for these
        view.until(lambda pixels: assert_columns(pixels, np.arange(6000), values))
    assert not machine.reports()


@pytest.mark.host
def test_hundreds_of_curves_share_a_pane_and_all_get_their_last_point(offscreen, runtime):
    view, names = offscreen(301, 41), [b"norm/%d" % number for number in range(301)]
    with Publisher() as job:
        for number, name in enumerate(names):
            job.plot(name, 0.0, number)
        view.watch(os.getpid())
        view.until(lambda pixels: bool((pixels[20] != pixels[0]).any(-1).all()))
        for number, name in enumerate(names):
            job.plot(name, np.nan, number)
    view.until(lambda pixels: nan_columns(pixels) == list(range(301)))


@pytest.mark.host
def test_a_plot_is_saved_as_a_picture_or_a_video(publisher):
    add_many(publisher, b"loss", np.float32([3, 2, 0.25]))
    picture = saved("loss")[..., :3]
    assert picture.shape == (720, 1280, 3) and read(picture[:HEADER, :400]) == "loss 0.25"
    assert inked(picture).any(0)[72:1270].all()
    run("tensorpane", "watch", "--pid", os.getpid(), "-o", "out.mp4", "--frames", 1)
    command = ["ffmpeg", "-v", "error", "-i", "out.mp4", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    raw = subprocess.run(command, env=environment(), capture_output=True, check=True).stdout
    assert np.corrcoef(np.frombuffer(raw, "u1"), picture.mean(-1).ravel())[0, 1] > 0.8


@pytest.mark.host
def test_a_name_that_ends_in_a_slash_takes_its_members(publisher):
    for name in (b"loss/train", b"loss/val", b"loss", b"lossy/x"):
        publisher.plot(name, 1.0)
    assert sorted(row.name for row in listed("loss/")) == ["loss/train", "loss/val"]


def test_closing_a_curve_sends_its_last_points(publisher):
    add_many(publisher, b"x", values := np.arange(100.0))
    with Feed(*feed_addresses(pid=os.getpid())) as feed:
        assert feed.next() == lib.TP_OK
        add_many(publisher, b"x", values)
        publisher.close(b"x")
        assert [feed.next(), feed.next()] == [lib.TP_OK, lib.TP_CLOSED]
        check(lib.tp_feed_read(feed, tensor := Tensor()))
        got = ffi.unpack(ffi.cast("double *", tensor.data), tensor.shape[0] * tensor.shape[1])[1::2]
    assert got == 2 * values.tolist()
