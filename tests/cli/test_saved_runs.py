"""watch -o RUN.npz, Ctrl+S, and view of any .npz."""

import io
import json
import os
import resource
import signal
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from binding import Publisher
from feeds import shared_bytes
from plots import assert_columns
from reading import read
from reference import assert_picture, pattern
from runs import INDEX, assert_same, download, load
from serving import TAB, View
from support import eventually, finish, run, start
from window import TOOLBAR

pytestmark = pytest.mark.host

ENTER, PAGE_DOWN = 257, 267

# What run-v1.npz was saved from. That file must never change: every release has to open it.
MAP = (np.arange(35, dtype="f4").reshape(5, 7) - 9) ** 2
LOSS = np.stack([np.arange(600.0), np.arange(600) * 7 % 11 - np.arange(600) / 64], 1)
LAYERS = {
    "overlay": np.eye(3, dtype="u1"),
    "boxes": np.int16([[1, 0, 4, 3]]),
    "scores": np.float32([0.75]),
    "lines": np.float32([[[0, 4, 6, 4]], [[1, 1, 2, 3]]]),
    "points": np.float64([[2.5, 1.5]]),
    "mask": pattern(10, 7).reshape(2, 5, 7, 3) < 40,
}
SHADER = "vec4 shade(ivec2 at) { return vec4(at.x & 1, 0, 0, 1); }"
VERSION_1 = {
    "map": MAP,
    "loss/train": LOSS,
    "photos": pattern(10, 7).reshape(2, 5, 7, 3),
    **{f"photos:{name}": layer for name, layer in LAYERS.items()},
    "half": MAP.astype(ml_dtypes.bfloat16).astype("f4"),
    "half:cmap": np.uint8([[0, 0, 9], [9, 0, 0]]),
    "shaded": MAP,
    "weights": np.int8([1, -2, 3]),
    "series": np.float64([[10, 1], [25, -2], [70, 3]]),
}
OPTIONS_1 = {
    "map": {
        "layout": "hw",
        "guessed": True,
        "step": 12.5,
        "cmap": "turbo_r",
        "vmin": 0,
        "vmax": 300,
        "origin": "lower",
    },
    "loss/train": {},
    "photos": {
        **{"axes": "shwc", "index": [1], "bgr": True, "overlay_alpha": 0.25, "labels": ["λ"]},
        **{"overlay_range": [-1, 2], "box_format": "xywh"},
        **{name: {"entry": f"photos:{name}"} for name in LAYERS},
    },
    "half": {
        "layout": "hw",
        "guessed": True,
        "cmap": {"entry": "half:cmap"},
        "scale": "log",
        "per_tile": True,
        "columns": 1,
    },
    "shaded": {
        **{"layout": "hw", "guessed": True, "shader": SHADER, "mean": [0.5, 0.5, 0.5], "std": [1, 2, 4], "shard": True},
        **{"aspect": "auto", "ticks": [list("abcde"), *[None] * 7]},
    },
    "weights": {"step": 3},
    "series": {},
    "silent": {},
}


def publish_version_1(job):
    job.publish(b"map", MAP, step=12.5, cmap="turbo_r", vmin=0, vmax=300, origin="lower")
    for step, value in LOSS:
        job.plot(b"loss/train", value, step)
    layers = LAYERS | {"overlay_alpha": 0.25, "overlay_range": (-1, 2), "box_format": "xywh", "labels": ["λ"]}
    job.publish(b"photos", VERSION_1["photos"], axes="shwc", index=[-1], bgr=1, **layers)
    job.publish(
        b"half", MAP.astype(ml_dtypes.bfloat16), colors=VERSION_1["half:cmap"], scale="log", per_tile=1, columns=1
    )
    job.publish(
        b"shaded",
        MAP,
        shader=SHADER,
        mean=(0.5, 0.5, 0.5),
        std=(1, 2, 4),
        shard=True,
        aspect="auto",
        ticks={0: "abcde"},
    )
    job.plot(b"weights", VERSION_1["weights"], 3)
    job.plot(b"series", VERSION_1["series"], cuda=False)
    job.wanted(b"silent")


def assert_is_version_1(file):
    arrays, panes = load(file)
    assert_same(arrays, VERSION_1)
    assert [(pane["name"], pane["options"]) for pane in panes] == list(OPTIONS_1.items())
    assert [pane["kind"] for pane in panes] == ["picture", "curve", *["picture"] * 3, "line", "line", "empty"]
    assert {pane["rank"] for pane in panes} == {3} and panes[3]["shown_as"] == "bf16"


def follow(*arguments, **options):
    return start("tensorpane", "watch", *arguments, "-o", "run.npz", "--follow", **options)


def saved_keys():
    return set(load("run.npz")[0]) if os.path.exists("run.npz") else set()


def test_a_run_is_saved_with_its_layers_and_options(runtime, monkeypatch):
    monkeypatch.setenv("RANK", "3")
    with Publisher() as job:
        publish_version_1(job)
        assert run("tensorpane", "watch", "--pid", os.getpid(), "-o", "run.npz").stderr == ""
    assert_is_version_1("run.npz")


def test_a_kept_file_of_version_1_opens_as_it_was(serve):
    view = View(serve("view", Path(__file__).with_name("run-v1.npz")), 700, 500)
    assert_is_version_1(download(view))
    view.press(ENTER)
    view.until(lambda pixels: "map rank 3 [5, 7] f32 hw" in read(pixels[TOOLBAR:][:24, :300]))
    view.press(TAB)
    view.until(lambda got: assert_picture(got[50::100, 50::100], MAP, cmap="turbo_r", vmin=0, vmax=300, origin="lower"))
    view.press(PAGE_DOWN)
    view.open(101, 67)
    view.until(lambda pixels: assert_columns(pixels, *LOSS.T))


def test_any_name_gets_a_key_of_its_own_that_stays_inside_the_archive(runtime, monkeypatch, serve):
    keys = {
        **{name.encode(): name for name in ["a", "a:mask", "a#2", "λ/é. x", ".."]},
        b"../up": "__/up#2",
        b"__/up": "__/up",
        b"/etc/x": "_etc/x",
        b"b/../../c\\d\n": "b/__/__/c_d_",
        b"a.npy": "a.npy#2",
        INDEX.encode(): INDEX + "#2",
        b"caf\xe9": "caf?",
    }
    with Publisher() as job:
        monkeypatch.setenv("RANK", "1")
        with Publisher() as other:
            for number, name in enumerate(keys):
                job.publish(name, np.full((2, 3), number), mask=np.eye(2, 3, dtype=bool) if name == b"a" else None)
            job.plot(b"loss", 1.0)
            other.plot(b"loss", 2.0)
            watcher = follow("--pid", os.getpid(), "--every", 0.2)
            eventually(lambda: len(saved_keys()) == len(keys) + 3)
            watcher.terminate()
            finish(watcher)
    arrays, panes = load("run.npz")
    expected = {key: np.full((2, 3), number) for number, key in enumerate(keys.values())}
    expected |= {"a:mask#2": np.eye(2, 3, dtype=bool), "loss": np.float64([[0, 1]]), "loss@rank1": np.float64([[0, 2]])}
    assert_same(arrays, expected)
    assert [pane["name"] for pane in panes][:-2] == [name.replace(b"\xe9", b"?").decode() for name in keys]
    again, same_panes = load(download(View(serve("view", "run.npz"), 64, 48)))
    assert {pane["name"]: again[pane["entry"]].flat[0] for pane in same_panes[:-2]} == {
        pane["name"]: number for number, pane in enumerate(panes[:-2])
    }
    assert [pane.get("rank") for pane in same_panes[-2:]] == [None, 1]


def test_following_keeps_closed_feeds_and_ends_with_the_job_and_view_follows_the_file(runtime, serve):
    watcher = follow("f/", "--every", 0.2)
    assert "waiting" in watcher.stderr.readline()
    with Publisher() as job:
        job.plot(b"f/loss", 1.0)
        eventually(lambda: saved_keys() == {"f/loss"})
        view = View(serve("view", "run.npz", "--cmap", "gray"), 64, 48)
        job.plot(b"f/loss", 2.0)
        job.close(b"f/loss")
        eventually(lambda: len(load("run.npz")[0]["f/loss"]) == 2)
        job.publish(b"f/x", pattern(5, 7), cmap="jet", vmax=9)
        eventually(lambda: "f/x" in saved_keys())
        job.publish(b"f/x", last := pattern(6, 5, seed=1), cmap="jet", vmax=9)
    finish(watcher)
    expected = {"f/loss": np.float64([[0, 1], [1, 2]]), "f/x": last}
    assert_same(load("run.npz")[0], expected)
    eventually(lambda: assert_same(load(download(view))[0], expected))
    assert load(download(view))[1][1]["options"] == {
        "layout": "nhwc",
        "guessed": True,
        "step": 1,
        "cmap": "gray",
        "vmax": 9,
    }


def test_following_again_keeps_the_earlier_file_and_a_hang_up_saves_a_closed_feeds_last_frame(publisher):
    for name in ("run.npz", "run.1.npz"):
        np.savez(name, earlier=len(name))
    publisher.publish(b"f/x", pattern(5, 7))
    watcher = follow("f/")
    assert watcher.stderr.readline().endswith("/run.2.npz\n")
    eventually(lambda: "tensorpane.json" in np.load("run.npz"))
    for seed in range(3):
        publisher.publish(b"f/x", last := pattern(5, 7, seed=seed))
    publisher.close(b"f/x")
    eventually(lambda: shared_bytes() < 8192)
    watcher.send_signal(signal.SIGHUP)
    finish(watcher)
    assert_same(load("run.npz")[0], {"f/x": last})
    assert [np.load(name)["earlier"] for name in ("run.1.npz", "run.2.npz")] == [9, 7]


def test_following_more_names_than_fit_keeps_the_curves_and_fails(runtime):
    watcher = follow("f/")
    assert "waiting" in watcher.stderr.readline()
    with Publisher() as job:
        job.plot(b"f/loss", 1.0)
        eventually(lambda: job.wanted(b"f/loss"))
        for first in (0, 300):
            job.close()
            for number in range(first, first + 300):
                job.publish(b"f/%d" % number, np.ones((2, 2), "u1"))
            job.plot(b"f/marker", 1.0)  # which is wanted once the watcher has come that far
            eventually(lambda: job.wanted(b"f/marker"))
        for number in range(600, 900):  # now every other pane is live
            job.publish(b"f/%d" % number, np.ones((2, 2), "u1"))
    assert "over 512 matched" in finish(watcher, 1).stderr and {"f/loss", "f/599"} <= saved_keys()


def test_a_save_that_fails_keeps_the_last_and_a_dropped_frame_is_a_failure(publisher):
    publisher.publish(b"x", small := pattern(5, 7))
    watcher = follow("--pid", os.getpid(), "--every", 0.2)
    eventually(saved_keys)
    resource.prlimit(watcher.pid, resource.RLIMIT_FSIZE, (9000, resource.RLIM_INFINITY))
    publisher.publish(b"x", large := pattern(50, 70))
    assert "cannot write run.npz: File too large" in watcher.stderr.readline()
    assert_same(load("run.npz")[0], {"x": small})
    resource.prlimit(watcher.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    publisher.drop(b"x", b"no \x1b room")
    eventually(lambda: "problem" in load("run.npz")[1][0])
    watcher.send_signal(signal.SIGINT)
    assert r"x: the file is saved, and lacks what was last sent: no " in (said := finish(watcher, 1).stderr)
    assert "\x1b" not in said
    assert_same(load("run.npz")[0], {"x": large})


def test_wrong_uses(publisher):
    def said(*arguments, status=1):
        return run("tensorpane", "watch", "--pid", os.getpid(), *arguments, status=status).stderr

    assert "no such feed" in said("-o", "run.npz")
    assert "--follow is for" in said("-o", "x.png", "--follow", status=2)
    assert "--every is for" in said("-o", "run.npz", "--every", 1, status=2)
    publisher.plot(b"0", 1.0)
    assert "No such file" in said("-o", "none/run.npz", "--follow")
    for number in range(513):
        publisher.plot(b"%d" % number, 1.0)
    assert "513 feeds match" in said("-o", "run.npz") and not os.path.exists("run.npz")


def test_ctrl_s_saves_a_window_after_its_job_has_gone(runtime, x_server):
    with Publisher() as job:
        job.publish(b"x", values := pattern(5, 7))
        watcher = start("tensorpane", "watch", "--pid", os.getpid(), env=x_server.env)
        window = x_server.find("^tensorpane watch$")
        eventually(lambda: "x [5, 7, 3]" in read(x_server.screenshot(window)[TOOLBAR:][:24, :200]))
    x_server.press(window, "ctrl+s")
    eventually(lambda: "saved tensorpane-2" in read(x_server.screenshot(window)[-24:, :300]))
    x_server.press(window, "ctrl+s", "q")
    finish(watcher)
    assert len(files := list(Path().glob("tensorpane-*"))) == 2
    for file in files:
        assert_same(load(file)[0], {"x": values})


def test_numpys_own_archives_have_a_pane_for_each_array(serve):
    arrays = {"a/b": pattern(5, 7), "é": np.asfortranarray(MAP), "one": np.array(2.5)}
    np.savez("plain.npz", **arrays, names=["x"], pickled=[None], none=np.zeros((0, 3)))
    np.savez_compressed("packed.npz", np.zeros((900, 900), ">i2"))
    view = View(server := serve("view", "plain.npz", "packed.npz"), 64, 48)
    got, panes = load(download(view))
    assert_same(got, arrays | {"arr_0": np.zeros((900, 900), "i2")})
    assert [pane["host"] for pane in panes] == ["plain.npz"] * 3 + ["packed.npz"]
    assert [line.split(": ")[2] for line in server.stop().splitlines() if "left out" in line] == [
        "names",
        "pickled",
        "none",
    ]


def archive(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as made:
        for name, contents in members.items():
            made.writestr(name, contents)
    return file.getvalue()


def npy(array, shape=None):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": array.dtype.str, "fortran_order": False, "shape": shape or array.shape}
    )
    return file.getvalue() + array.tobytes()


def with_index(version=1, **pane):
    index = json.dumps({"version": version, "panes": [{"name": "x", "kind": "picture", "entry": "x"} | pane]})
    return archive({f"{INDEX}.npy": npy(np.frombuffer(index.encode(), "u1")), "x.npy": npy(MAP)})


def claiming(contents, size):
    """Changes the unpacked size of the first member."""
    at = contents.index(b"PK\1\2") + 24
    return contents[:at] + struct.pack("<I", size) + contents[at + 4 :]


def test_a_bad_archive_is_refused_with_the_cause(runtime):
    good, huge = archive({"x.npy": npy(MAP)}), npy(MAP, (10**9,))
    for contents, words in [
        (good[:-30], "truncated"),
        (good.replace(MAP.tobytes(), (-MAP).tobytes()), "x: the file is damaged: CRC"),
        (archive({"ok.npy": npy(MAP), "x.npy": huge}), "x: the file is truncated, or its shape is wrong"),
        (claiming(archive({"x.npy": huge}), 4 * 10**9 + 128), "more than it holds"),
        (claiming(archive({"x.npy": huge}, zipfile.ZIP_DEFLATED), 4 * 10**9 + 128), "more than it holds"),
        (archive({"model/data.pkl": b""}), "PyTorch"),
        (archive({f"{i}.npy": npy(MAP) for i in range(513)}), "513 arrays"),
        (with_index(2), "version 2"),
        (with_index(entry="y"), 'the array "y", which it lacks'),
        (with_index(kind="cloud"), "malformed"),
        (with_index(kind="curve"), "x: the curve is [5, 7] of f32"),
        (with_index(options={"gamma": 2}), "no option gamma"),
        (with_index(options={"columns": -1}), "columns is -1"),
    ]:
        Path("bad.npz").write_bytes(contents)
        assert words in run("tensorpane", "view", "bad.npz", "--serve", status=1).stderr
