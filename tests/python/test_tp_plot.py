"""plot, and the options axes, index, step and reopen."""

import os
import time

import numpy as np
import pytest
import tensorpane as tp
import torch
from feeds import listed, saved_values
from PIL import Image
from plots import assert_columns
from reading import read
from reference import assert_picture, pattern
from running import PRELUDE, python
from support import CUDA, eventually
from window import HEADER

DEVICE = "cuda" if CUDA else "cpu"


@pytest.fixture(autouse=True)
def own_feeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    tp.close()


def test_every_kind_of_number_joins_in_order():
    weight = torch.tensor(1.5, device=DEVICE, requires_grad=True)
    numbers = [weight * 2, 4, 0.1, True, np.float16(2.5), np.array([[7]]), weight.bfloat16()[None], [8], np.ma.masked]
    for number in numbers:
        tp.plot(number, "x")
    tp.plot(-weight, "x", torch.tensor(20))
    expected = [[*range(9), 20], [3, 4, 0.1, 1, 2.5, 7, 1.5, 8, np.nan, -1.5]]
    assert np.array_equal(saved_values("x").T, expected, equal_nan=True)


@pytest.mark.cuda
def test_it_waits_for_nothing_and_the_scalar_may_be_overwritten():
    x = torch.zeros((), device="cuda")
    tp.plot(x.add_(0), "x")
    torch.cuda._sleep(1_000_000_000)
    for _ in range(200):
        tp.plot(x.add_(1), "x")
    assert not torch.cuda.current_stream().query()
    for _ in range(5000):  # more than can be pending
        tp.plot(x.add_(1), "x")
    assert x.item() == 5200 and (np.arange(5201) == saved_values("x").T).all()


def test_a_dict_gives_curves_and_a_vector_a_line():
    for step in (10, 20):
        tp.plot({"train": torch.tensor(1 / step, device=DEVICE, dtype=torch.float64), "note": "text"}, "loss", step)
    tp.plot(torch.arange(10, device=DEVICE)[1::4], "spectrum")
    assert saved_values("loss/train").tolist() == [[10, 0.1], [20, 0.05]] and listed("loss/note")[0].dropped == 2
    assert saved_values("spectrum").tolist() == [[0, 1], [1, 5], [2, 9]]
    tp.close("loss")
    assert [row.name for row in listed()] == ["spectrum"]


def test_only_a_mistake_in_the_call_raises(capfd):
    for arguments in [("text", "x"), (1, 2), (1, "x", "text")]:
        with pytest.raises(TypeError):
            tp.plot(*arguments)
    tp.plot(1, "x")
    for x, step in [(np.ones((2, 3)), None), (1, float("nan")), (1, 10**400), (10**400, 0), (np.ones(0), None)]:
        tp.plot(x, "x", step)
    tp.publish(np.ones((4, 5, 7)), "y", axes="shw", index=4)
    assert [row.dropped for row in listed()] == [5, 1] and len(saved_values("x")) == 1
    assert "index is 4 on axis 0 of the shape [4, 5, 7]" in capfd.readouterr().err


def test_torch_compile_keeps_every_point():
    @torch.compile(fullgraph=True, backend="aot_eager")
    def step(x, number):
        tp.plot(x.sum(), "sum", number)
        tp.plot(0.5, "constant")
        return x + 1

    x = torch.zeros(3, device=DEVICE)
    for number in range(12):  # more values than torch.compile would compile again for
        x = step(x, 5 * number)
    assert saved_values("sum").tolist() == [[5 * number, 3 * number] for number in range(12)]
    assert saved_values("constant").tolist() == [[number, 0.5] for number in range(12)]


def test_axes_and_index():
    values = np.random.default_rng(0).normal(size=(4, 5, 7)).astype("f4")
    x, limits = torch.tensor(values, device=DEVICE), {"vmin": values.min(), "vmax": values.max()}
    for index in (-1, [6], np.int64(6), torch.tensor([6])):
        assert_picture(np.asarray(tp.render(x, axes="whs", index=index)), values[..., 6].T, **limits)
    assert_picture(np.asarray(tp.render(list(x), axes="shw", index=2)), values[2], **limits)
    assert (
        np.asarray(tp.render(Image.fromarray(rgb := pattern(5, 7)), axes="whc"))[..., :3] == rgb.swapaxes(0, 1)
    ).all()
    for error, words, options in [
        (TypeError, "expected a str", {"axes": (0, 1, 2)}),
        (TypeError, "expected an integer", {"axes": "shw", "index": 1.5}),
        (ValueError, r"the shape is \[4, 5, 7\]", {"axes": "shw\0"}),
        (ValueError, "has the length 9", {"axes": "shw", "index": range(9)}),
        (ValueError, "expected -4 to 3", {"axes": "shw", "index": 10**30}),
    ]:
        with pytest.raises(error, match=words):
            tp.render(x, **options)


def test_a_viewer_plots_and_counts_the_calls_that_a_rate_skips():
    values = np.random.default_rng(0).normal(size=2000)
    with tp.Viewer(offscreen=True, size=(101, 67), bare=True) as viewer:
        viewer.plot(torch.tensor(values, device=DEVICE))
        assert_columns(np.asarray(viewer.capture())[..., :3], np.arange(2000), values)
    with tp.Viewer(offscreen=True, size=(496, 200)) as viewer:
        for call in range(8):
            time.sleep(0.3 * (call == 7))
            viewer.show(values[None], "x", rate=4)
        assert "step 7" in read(np.asarray(viewer.capture())[:HEADER, :, :3])


@pytest.mark.host
def test_reopen_brings_back_a_closed_window(x_server):
    def count_windows():
        return len(x_server.xdotool("search", "--name", "^tensorpane watch$").split())

    script = "import time\nfor line in sys.stdin: time.sleep(0.6); tp.imshow(x, reopen='re' in line); print(flush=True)"
    with python("-c", PRELUDE + script, **x_server.env) as process:

        def call(kind):
            print(kind, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"

        for _ in range(2):
            call("reopen")
            window = x_server.find("^tensorpane watch$")
            call("reopen")
            eventually(lambda window=window: bool(x_server.screenshot(window).std() > 40))
            assert count_windows() == 1
            x_server.close(window)
            eventually(lambda: not count_windows())
            call("plain")
            assert not count_windows()
        process.stdin.close()


def test_a_list_that_grows_is_a_line(monkeypatch):
    monkeypatch.setenv("TENSORPANE_STRICT", "1")
    for count in (1, 2, 3):
        tp.plot([5.0, 7.0, 6.0][:count], "losses")
    assert saved_values("losses").tolist() == [[0, 5], [1, 7], [2, 6]]


def test_a_dict_leaves_the_curve_of_its_own_name():
    tp.plot(1.0, "loss")
    with tp.Viewer(offscreen=True, size=(200, 100)) as viewer:
        viewer.watch("loss", pid=os.getpid())
        eventually(lambda: tp.wanted("loss"), viewer.capture)
    tp.plot({"val": 3.0}, "loss")
    tp.plot(2.0, "loss")
    assert saved_values("loss").tolist() == [[0, 1], [1, 2]]


@pytest.mark.host
def test_a_series_is_drawn_at_its_index():
    import pandas as pd
    import xarray as xr

    steps, values = np.arange(3000.0) ** 1.2 + 500, np.random.default_rng(0).normal(size=3000).astype("f4")
    with tp.Viewer(offscreen=True, size=(150, 90), bare=True) as viewer:
        viewer.plot(pd.Series(values, steps)[::-1])
        assert_columns(np.asarray(viewer.capture())[..., :3], steps, values)
        with pytest.raises(ValueError, match=r"the shape \[3000, 2\]; expected one number, or one axis"):
            viewer.plot(pd.DataFrame({"train": steps, "val": steps}))
    for x, expected in [
        (pd.Series([7], [100]), [[100, 7]]),
        (pd.Series([7, None], [100, 250], dtype="Int64"), [[100, 7], [250, np.nan]]),
        (pd.Series([1, 2], pd.to_datetime(["2026-01-01 00:00", "2026-01-01 00:02"])), [[0, 1], [120, 2]]),
        (pd.Series([1, 2], ["a", "b"]), [[0, 1], [1, 2]]),
        (xr.DataArray([1, 2], {"step": [10, 30]}), [[10, 1], [30, 2]]),
    ]:
        tp.plot(x, "x")
        assert np.array_equal(saved_values("x"), expected, equal_nan=True)
