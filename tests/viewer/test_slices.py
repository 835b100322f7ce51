"""The options axes and index, and stepping through slices and tiles."""

import os

import numpy as np
import pytest
from binding import Failure, Painter, lib
from canvas import CURSOR, INDEX, TILE, VISIBLE, Canvas, Look, Position, Ring
from feeds import saved
from layered import GREEN, assert_layers
from PIL import Image
from reference import assert_picture, random_view
from support import run
from window import ALT, BUTTON_DOWN, BUTTON_UP, ESCAPE, HEADER, field


@pytest.fixture(scope="module")
def painter(context):
    with Painter(context) as made:
        yield made


def values(*shape, dtype="f4"):
    return np.random.default_rng(sum(shape)).normal(0, 40, shape).astype(dtype)


def slice_of(array, axes, index):
    """As [tiles..., height, width, channels], with a last axis of 1 unless those make a colour."""
    places = iter(index)
    part = array[tuple(next(places) if letter == "s" else slice(None) for letter in axes)]
    axes = axes.replace("s", "")
    if "c" not in axes or part.shape[axes.index("c")] not in (3, 4):
        part, axes = part[..., None], axes.replace("c", "n") + "c"
    return np.moveaxis(part, [axes.index(letter) for letter in "hwc"], [-3, -2, -1])


def whole_range(array):
    return {"vmin": float(array.min()), "vmax": float(array.max()), "layout": "nhwc"}


@pytest.mark.parametrize(
    ("shape", "axes", "index", "dtype", "options"),
    [
        ((11, 5, 7), "shw", [9], "f4", {}),
        ((5, 7, 11), "hws", [-2], "f4", {"origin": "lower"}),
        ((7, 11, 5), "wsh", [3], "i2", {}),
        ((4, 5, 3, 7), "nshw", [2], "f4", {"columns": 3}),
        ((6, 3, 5, 7), "schw", [5], "f4", {}),
        ((5, 2, 7, 4), "hcws", [1], "f4", {}),
        ((5, 7, 3, 4), "hwcs", [3], "f8", {}),
        ((2, 3, 2, 2, 3, 3, 2, 5), "nsnhsnsw", [1, 2, 1], "f4", {}),
        ((5, 3, 7), "hnw", [], "f4", {}),
    ],
)
def test_a_slice_has_the_range_of_the_whole(painter, shape, axes, index, dtype, options):
    array = random_view(np.random.default_rng(1), values(*shape, dtype=dtype), writable=True)
    got = painter.render_array(array, axes=axes, index=index, **options)
    assert_picture(got, slice_of(array, axes, index), **whole_range(array), **options)


@pytest.mark.vulkan
def test_layers_and_masks_count_tiles_through_all_slices(painter):
    array, overlay = values(2, 3, 13, 17), np.random.default_rng(0).integers(0, 3, (2, 3, 13, 17))
    boxes = np.array([[[tile + 1, 2, 9 + tile, 7]] for tile in range(6)])
    everywhere = np.array([[15, 11]])
    got = painter.render_array(array, axes="nshw", index=[1], overlay=overlay, boxes=boxes, points=everywhere)
    options = whole_range(array) | {"layout": "nhw"}
    assert_layers(got, array[:, 1], overlay=overlay[:, 1], boxes=boxes[1::3], points=everywhere, **options)
    mask = (overlay == 2) & (np.abs(array) < 50)
    assert_picture(
        painter.render_array(array, axes="nshw", index=[2], mask=mask), array[:, 2], mask=mask[:, 2], **options
    )


def test_many_wide_slices_fit_in_one_frame(painter):
    array = (np.arange(1200)[:, None, None] + np.arange(600) * [[1], [3]]).astype("u2")
    assert_picture(painter.render_array(array, axes="shw", index=[1111]), array[1111], vmin=0, vmax=array.max())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"axes": "hw"}, r'axes is "hw", and the shape is \[4, 5, 7\]; expected a letter for each of its 3 axes'),
        ({"axes": "dhw"}, "one h, one w"),
        ({"axes": "hhw"}, "one h, one w"),
        ({"axes": "snw"}, "one h, one w"),
        ({"axes": "s" * 99}, r"\[4, 5, 7\]"),
        ({"axes": "shw", "layout": "nhw"}, "both axes and a layout"),
        ({"axes": "shw", "index": [4]}, r"index is 4 on axis 0 of the shape \[4, 5, 7\]; expected -4 to 3"),
        ({"axes": "hws", "index": [-8]}, "expected -7 to 6"),
        ({"axes": "shw", "index": [1, 2]}, r"length 2, and the shape \[4, 5, 7\] has the axes shw; expected 1"),
        ({"index": [1]}, r"\[4, 5, 7\]; expected axes with an s"),
        ({"step": float("nan")}, "step is not finite"),
    ],
)
def test_a_wrong_option_names_the_shape(painter, options, words):
    with pytest.raises(Failure, match=words):
        painter.render_array(values(4, 5, 7), **options)


def test_the_command_and_a_feed_take_them(publisher):
    np.save("a.npy", array := values(3, 4, 5, 7))
    run("tensorpane", "render", "a.npy", "-o", "a.png", "--axes", "sshw", "--index", "2,-1")
    publisher.publish(b"x", array, axes="sshw", index=[2, 3])
    with Image.open("a.png") as image:
        for got in (np.asarray(image), saved()):
            assert_picture(got, array[2, 3], vmin=array.min(), vmax=array.max())
    assert "a whole number for each s" in run("tensorpane", "view", "a.npy", "--index", "1,x", status=2).stderr


def test_a_canvas_shows_any_slice_or_tile_and_reads_it_back(context, painter):
    array = values(3, 4, 2, 3, dtype="f8")
    limits = {"vmin": array.min(), "vmax": array.max()}
    with Ring(context) as ring, Canvas(context, painter) as canvas:
        ring.show(array, axes="nshw")
        look = Look(INDEX | VISIBLE | CURSOR, index=(2,), cursor_x=1, cursor_y=3)
        assert_picture(canvas.paint(ring, 6, 4, look), array[:, 2], layout="nhw", **limits)
        assert canvas.info().readout.startswith(b"[2, 2, 1, 1] = ") and canvas.locate(4, 0)[0] == 6
        for n, y, x in np.ndindex(3, 2, 3):
            assert canvas.element(4 * n + 2, x, y).values[0] == array[n, 2, y, x]
        assert canvas.element(1, 0, 0) is None and canvas.project(10, 1, 1) == (1, 3)
        pixel = [0.0]
        assert lib.tp_canvas_project(canvas, Position(1, 0, 0), pixel, pixel) > 0
        ring.show(array, axes="nshw")
        assert_picture(canvas.paint(ring, 3, 2, Look(TILE, tile=7)), array[1, 3], **limits)


def test_keys_step_through_a_feed_whose_job_is_at_rest(offscreen, publisher):
    array = values(13, 3, 20, 30)
    limits = {"vmin": array.min(), "vmax": array.max()}
    publisher.publish(b"x", array, axes="sshw", index=[1, 0])
    view = offscreen(60, 40)
    view.watch(os.getpid())
    for keys, index in [
        ("", (1, 0)),
        ("]]", (3, 0)),
        ("}[", (11, 0)),
        ("A]]]", (11, 2)),
        ("A{", (1, 2)),
        ("0", (1, 0)),
    ]:
        view.press(*keys)
        view.shows(array[index], 2, **limits)
    view.press("]")
    publisher.publish(b"x", -array, axes="sshw", index=[7, 1])  # the axis that the user has not moved follows the job
    view.shows(-array[2, 1], 2, vmin=-array.max(), vmax=-array.min())


@pytest.mark.host
def test_the_slider_and_the_readout(offscreen):
    view, array = offscreen(576, 300, 0), np.arange(9 * 2 * 3).reshape(2, 9, 3)
    view.show(array, b"volume", axes="hsw", step=41)
    view.says("volume [2, 9, 3] i64 hsw step 41", np.s_[:HEADER])
    view.send(BUTTON_DOWN, button=1, window_x=168 + 100, window_y=227)
    view.says("axis 1: 2 / 8", np.s_[218:236, :160])
    view.point(168 + 290, 100)
    view.send(BUTTON_UP, button=1, window_x=168 + 290, window_y=100)
    view.point(288, 200)
    view.says(f"[1, 6, 1] = {array[1, 6, 1]}")


@pytest.mark.host
def test_a_click_enlarges_a_tile_and_a_drag_does_not(offscreen):
    view, array = offscreen(120, 80), values(2, 4, 20, 30)
    limits = {"vmin": array.min(), "vmax": array.max()}
    view.show(array, axes="snhw")
    view.click(10, 70)
    view.shows(array[0, 2], 4, **limits)
    view.press("]")
    view.shows(array[1, 2], 4, **limits)
    view.point(10, 70)
    assert [(event.tile, int(event.x), int(event.y)) for event in view.events()][-1] == (6, 2, 17)
    view.click(10, 70)
    view.shows(array[1], 2, layout="nhw", **limits)
    view.click(110, 10)
    view.press(ESCAPE)
    view.send(BUTTON_DOWN, button=1, window_x=50, window_y=30)
    view.point(60, 30)
    view.point(50, 30)
    view.send(BUTTON_UP, button=1, window_x=50, window_y=30)
    view.shows(array[1], 2, layout="nhw", **limits)


def test_boxes_follow_a_tile_that_is_enlarged_and_put_back(offscreen):
    view = offscreen(120, 80)
    boxes = np.full((4, 1, 4), np.nan)
    boxes[1:3, 0] = [[2, 3, 9, 8], [11, 5, 27, 16]]
    view.show(values(4, 20, 30), layout="nhw", boxes=boxes)
    whole = view.pixels()
    assert whole[6, 70].tolist() == whole[50, 30].tolist() == list(GREEN)
    view.click(10, 70)
    assert view.pixels()[20, 60].tolist() == list(GREEN) != view.pixels()[12, 20].tolist()
    view.click(10, 70)
    assert (view.pixels() == whole).all()


@pytest.mark.host
def test_alt_steps_one_pane(offscreen):
    view, array = offscreen(60, 20), field(60, 30).reshape(3, 20, 30)
    for name in (b"a", b"b"):
        view.show(array, name, axes="shw")
    view.point(40, 10)
    view.press("]")
    view.press("]", modifiers=ALT)
    view.shows(np.hstack(array[1:]), vmin=array.min(), vmax=array.max())
