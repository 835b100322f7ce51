"""Copying what a viewer holds, and showing it again."""

import contextlib
import os

import numpy as np
import pytest
from binding import DTYPES, Failure, Feed, Mirror, Struct, check, feed_addresses, ffi, lib
from reference import random_values, random_view
from snapshots import array_of, arrays_of, each, snapshot_of
from window import TOOLBAR, field


def assert_equal(tensor, array):
    widened = array.astype("f4") if array.dtype.name.startswith(("bfloat", "float8")) else array
    np.testing.assert_array_equal(array_of(tensor), widened, strict=True)


def test_every_type_comes_back_with_its_mask_and_layers(offscreen):
    view, other, rng, shown = offscreen(640, 480, 0), offscreen(640, 480, 0), np.random.default_rng(0), []
    forms = [((2, 3, 5, 7), None, 2), ((5, 7, 3), None, 1), ((7, 2, 3, 5), "wsch", 2), ((2, 5, 3, 7), "chnw", 6)]
    for index, dtype in enumerate(DTYPES):
        shape, axes, tiles = forms[index % 4]
        array = random_view(rng, random_values(rng, dtype, shape))
        layers = {
            "mask": rng.random(shape) < 0.3,
            "overlay": rng.integers(0, 3, (tiles, 33, 41)[tiles == 1 :]).astype(DTYPES[(index - 1) % 15]),
            "boxes": rng.integers(0, 5, (3, 4)).astype("f2"),
            "points": rng.random((index + 1, 2)),
        }
        view.show(array, b"%d" % index, axes=axes, origin="lower" * (index % 3 == 0), labels=["λ", "", "cat"], **layers)
        shown.append((array, layers))
    with snapshot_of(view) as panes:
        for pane, (array, layers) in zip(each(panes), shown, strict=True):
            assert_equal(pane.tensor, array)
            assert DTYPES[(pane.shown_as or pane.tensor.dtype) - 1] == array.dtype
            for name, layer in layers.items():
                assert_equal(getattr(pane.picture, name), layer)
            assert [ffi.string(text).decode() for text in each(pane.picture.label_texts)] == ["λ", "", "cat"]
        check(lib.tp_viewer_restore(other, 0, panes))
    for viewer in (view, other):  # each type that is painted takes a pipeline, so only bf16 is
        viewer.press(lib.TP_KEY_ENTER, *[lib.TP_KEY_PAGE_DOWN] * (lib.TP_BF16 - 1))
    other.says("10 [7, 2, 3, 5] bf16 wsch", np.s_[TOOLBAR : TOOLBAR + 24, :300])
    assert (view.pixels()[:-24] == other.pixels()[:-24]).all()  # the status line has the route


@pytest.mark.threads
def test_a_paused_viewer_gives_the_frames_on_show_and_whole_curves_in_sight_or_not(offscreen):
    view = offscreen(64, 48)
    for step in range(3):
        view.show(field(5, 7, step), b"near", step=step)
        view.show(-field(5, 7, step), b"far", step=step)
        view.plot(b"loss", step / 2, step)
        view.pixels()
    view.press(lib.TP_KEY_ENTER, ",")
    view.pixels()
    view.show(field(5, 7, 3), b"near", step=3)
    view.plot(b"loss", np.nan, 3)
    view.plot(b"line", np.int16([3, -4]))
    got = arrays_of(view)
    assert (got[b"near"] == field(5, 7, 1)).all() and (got[b"far"] == -field(5, 7, 1)).all()
    np.testing.assert_array_equal(got[b"loss"], [[0, 0], [1, 0.5], [2, 1], [3, np.nan]])
    np.testing.assert_array_equal(got[b"line"], np.int16([3, -4]), strict=True)
    view.press(" ")
    assert (arrays_of(view)[b"near"] == field(5, 7, 3)).all()


def test_a_set_is_replaced_whole_or_not_at_all(offscreen):
    def restore(number, kind=lib.TP_PANE_CURVE, **arrays):
        with contextlib.ExitStack() as stack:
            tensors = {name: stack.enter_context(Mirror(array, cuda=False)).tensor for name, array in arrays.items()}
            panes = [Struct("tp_pane_copy", kind, name, tensor) for name, tensor in tensors.items()]
            check(lib.tp_viewer_restore(view, number, [*panes, None]))

    view, points = offscreen(64, 48), np.arange(10.0).reshape(2, 5).T
    view.show(field(2, 3), b"shown")
    restore(1, a=points, b=points)
    restore(2, c=points)
    restore(1, d=points[:1], a=points[::-2])
    with pytest.raises(Failure, match="f: the step of point 0 is not finite"):
        restore(1, e=points, f=points + np.inf)
    with pytest.raises(Failure, match=r"e: the curve is \[2, 5\] of f64"):
        restore(1, e=points.T)
    with pytest.raises(Failure, match="there would be 513 panes"):
        restore(3, **{str(i): points for i in range(509)})
    got = arrays_of(view)
    assert sorted(got) == [b"a", b"c", b"d", b"shown"] and view.info().panes == 4
    assert (got[b"a"] == points[::-2]).all() and (got[b"c"] == points).all() and (got[b"d"] == points[:1]).all()
    restore(3, **{str(i): points for i in range(508)})
    with pytest.raises(Failure, match="at most 512"):
        view.show(field(2, 3), b"another")


def test_a_feeds_snapshot_has_its_options(publisher):
    publisher.publish(b"x", values := field(5, 7), cmap="jet_r", vmin=0, std=(0, 2, 0), mask=values > 0)
    with Feed(*feed_addresses(pid=os.getpid())) as feed:
        feed.next()
        with snapshot_of(feed) as panes:
            assert_equal(panes[0].picture.mask, values > 0)

            def get(name, kind):
                status = check(lib.tp_picture_get(panes[0].picture, name, kind, got := Struct("tp_option_value")))
                return None if status else got.text or got.numbers[: got.count]

            assert get("cmap", lib.TP_OPTION_CHOICE) == b"jet_r" and get("origin", lib.TP_OPTION_CHOICE) is None
            assert [get(name, lib.TP_OPTION_NUMBERS) for name in ("vmin", "vmax", "std")] == [(0,), None, (1, 2, 1)]
