"""Overlays, boxes, labels, lines and points, through the C interface and the command."""

import os

import numpy as np
import pytest
from binding import DTYPES, LAYERS, Failure, check, lib, mirrored, picture
from feeds import saved
from layered import GREEN, RED, YELLOW, assert_layers, render_layers
from PIL import Image
from reference import is_integer, pattern, random_view
from support import CUDA, eventually, run
from window import BARE, HEADER, MOVE, SCROLL

pytestmark = pytest.mark.vulkan

REAL = [dtype for dtype in DTYPES if dtype.kind != "c"]
BOXES = np.array([[3, 2, 20, 11], [10, 7, 33, 21], [30, 15, 60, 40]], "f4")


def random_layers(rng, dtype, tiles, height, width):
    """Every layer in that type, with any strides. Some shapes leave their tile."""

    def shapes(count, level=False):
        least, planes = 0 if dtype.kind in "ub" else -3, (tiles,) if rng.random() < 0.6 else ()
        rows = rng.integers(
            least, [width + 3, height + 3] * (count // 2), (*planes, rng.integers(1, 40), count)
        ).astype("f8")
        rows += 0 if is_integer(dtype) or dtype.itemsize < 4 else rng.random(rows.shape)
        if level:
            rows[..., ::2, 2], rows[..., 1::2, 3] = rows[..., ::2, 0], rows[..., 1::2, 1]
        if dtype.kind not in "iub":
            rows[rng.random(rows.shape[:-1]) < 0.2, rng.integers(count)] = np.nan
        return rows

    sides = (height, width) if rng.random() < 0.4 else rng.integers(2, 50, 2)
    overlay = rng.integers(0, 4, ((tiles,) if rng.random() < 0.5 else ()) + tuple(sides)).astype("f8")
    overlay.flat[:2] = 0, 3  # so that no value is on the border of two colours
    layers = {"overlay": overlay, "boxes": shapes(4), "lines": shapes(4, level=True), "points": shapes(2)}
    layers["labels"] = rng.integers(0, 5, layers["boxes"].shape[:-1])
    layers = {name: random_view(rng, values.astype(dtype), writable=True) for name, values in layers.items()}
    return layers | {"host": [name for name in LAYERS if rng.random() < 0.3]}


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_layers_of_any_type_on_pictures_of_any_texel(painter, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    texels = [("u1", 1), ("f4", 3), ("u2", 1), ("f4", 1), ("u1", 3), ("f2", 3), ("f8", 1), ("f8", 3)]
    # Lavapipe compiles each shader again for each format.
    for kind, channels in texels if CUDA or dtype == np.int64 else texels[:2]:
        tiles, height, width = rng.choice([1, 1, 5]), *rng.integers(3, 40, 2)
        array = rng.integers(0, 2, (tiles, channels, height, width)).astype(kind)
        options = random_layers(rng, dtype, tiles, height, width)
        options |= {"layout": "nchw", "origin": rng.choice(["upper", "lower"]), "overlay_alpha": rng.random()}
        assert_layers(painter.render_array(array, **options), array, **options)


def test_large_layers_cross_bands_and_outgrow_a_small_picture(painter):
    rng, wide = np.random.default_rng(0), pattern(700, 1601)
    options = {"boxes": rng.uniform(-9, 1700, (300, 4)), "overlay": rng.integers(0, 3, (7, 9)) << 40}
    assert_layers(painter.render_array(wide, **options), wide, **options)
    options = {"points": rng.uniform(0, 900, (50000, 2)).astype("f4"), "host": ["points"]}
    assert_layers(painter.render_array(small := pattern(33, 21), **options), small, **options)


def test_a_slanted_line_keeps_within_a_pixel_and_has_no_gap(painter):
    for ends in [(2, 3, 57, 20), (50, 1, 41, 38), (-1e7, 5 - 2e6, 40, 13), (0, 39, 39, 0)]:
        got = painter.render_array(np.zeros((41, 61, 3), "u1"), lines=np.array([ends], "f8"))
        y, x = np.nonzero((got[..., :3] == YELLOW).all(-1))
        dx, dy = ends[2] - ends[0], ends[3] - ends[1]
        assert np.abs((x - ends[2]) * dy - (y - ends[3]) * dx).max() <= 0.51 * max(abs(dx), abs(dy))
        along, first, last = (x, *ends[::2]) if abs(dx) >= abs(dy) else (y, *ends[1::2])
        assert sorted(along) == list(range(max(min(first, last), 0).__ceil__(), max(first, last) + 1))


def test_special_values(painter, capfd):
    array = pattern(23, 37)
    heat = np.array([[np.nan, np.inf, -np.inf], [-1, 0.3, 2]], "f4")
    assert_layers(painter.render_array(array, overlay=heat, cmap="magma"), array, overlay=heat, cmap="magma")
    got = painter.render_array(array, boxes=np.array([[-np.inf, 5, np.inf, 1e30]]))
    assert (got[5, :, :3] == GREEN).all() and (np.delete(got, 5, 0)[..., :3] == np.delete(array, 5, 0)).all()
    nothing = {"boxes": np.zeros((0, 4)), "labels": [], "points": np.zeros(0), "lines": np.zeros((0, 5), "i8")}
    assert (painter.render_array(array, host=LAYERS, **nothing)[..., :3] == array).all()
    assert not capfd.readouterr().err


def test_equal_texts_share_a_colour(painter):
    got = painter.render_array(np.zeros((50, 70, 3), "u1"), boxes=BOXES, labels=["cat", "dog", "cat"])
    assert got[2, 3].tolist() == got[40, 60].tolist() != got[21, 10].tolist() and got[2, 3, :3].any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"boxes": BOXES[:, :3]}, r"boxes has the shape \[3, 3\]; expected \[K, 4\], or \[N, K, 4\]"),
        ({"boxes": np.array([[0, 20, 60, 80, 0.9]])}, "could be a tile, a score or a visibility"),
        ({"points": np.ones((2, 17, 3))}, r"points has the shape \[2, 17, 3\]; .* a visibility"),
        ({"lines": np.ones((3, 1, 4))}, r"for N tiles, and the picture \[2, 3, 5, 7\] has 2"),
        ({"boxes": BOXES[None]}, "for N tiles"),
        ({"boxes": BOXES, "scores": np.ones(2)}, "one score for each box"),
        ({"boxes": np.stack([BOXES] * 2), "labels": np.ones((3, 2))}, "one label for each box"),
        ({"overlay": np.ones((5, 7)), "overlay_range": (1, 1)}, "it must rise"),
        ({"ticks": {0: ["a", "b", "c"]}}, r"3 names for axis 0, and the shape is \[2, 3, 5, 7\]"),
        ({"ticks": {4: []}}, "names for axis 4"),
        ({"points": BOXES[0]}, r"points has the shape \[4\]; expected \[K, 2\]"),
        ({"boxes": BOXES, "labels": ["a", "b"]}, r"labels has the shape \[2\] and boxes \[3, 4\]"),
        ({"boxes": BOXES, "labels": np.ones((3, 2))}, r"labels has the shape \[3, 2\] and boxes \[3, 4\]"),
        ({"labels": np.ones(3)}, "and no boxes"),
        ({"overlay": np.ones((3, 5, 7))}, r"overlay has the shape \[3, 5, 7\]; .* picture \[2, 3, 5, 7\] has 2"),
        ({"overlay": np.ones((5, 7), "c8")}, "overlay: a layer cannot be complex"),
        ({"overlay": np.ones((5, 7)), "overlay_alpha": 2}, "from 0 to 1"),
        ({"points": np.broadcast_to(np.ones(2), (2**21 + 1, 2))}, "4194306 points would be drawn"),
        ({"overlay": np.broadcast_to(np.ones(1), (20000, 20000))}, "over 1024 MiB"),
    ],
)
def test_a_wrong_layer_is_named(painter, options, words):
    with pytest.raises(Failure, match=words):
        painter.render_array(np.ones((2, 3, 5, 7), "f4"), **options)


@pytest.mark.cuda
def test_a_layer_on_the_gpu_needs_its_picture_there(offscreen):
    with mirrored(BOXES, {}) as (boxes, _), pytest.raises(Failure, match="boxes: the tensor is on CUDA"):
        offscreen(9, 9).show(pattern(5, 7), cuda=False, boxes=boxes)


def test_strokes_follow_the_zoom_and_keep_their_width_and_a_key_hides_them(offscreen):
    view, array = offscreen(240, 160, BARE), np.zeros((20, 30, 3), "u1")
    view.show(array, boxes=np.array([[3, 2, 12.5, 7]]), points=np.array([[5, 4]]), origin="lower")

    def expected(zoom):
        """The bottom left corner stays where it is."""
        pixels = np.zeros((160, 240, 3), "u1")[::-1]
        left, bottom, right, top = (int(number * zoom) for number in (3, 2, 12.5, 7))
        pixels[bottom : top + 2, left - 1 : right + 1] = GREEN
        pixels[bottom + 2 : top, left + 1 : right - 1] = 0
        pixels[4 * zoom - 2 : 4 * zoom + 3, 5 * zoom - 2 : 5 * zoom + 3] = RED
        return pixels[::-1]

    assert (view.pixels() == expected(8)).all()
    view.send(SCROLL, scroll=3, window_x=0, window_y=159.9)
    assert (view.pixels()[:-1] == expected(16)[1:]).all() or (view.pixels()[1:] == expected(16)[:-1]).all()
    view.press("L")
    assert not view.pixels().any()
    view.press("L", "F")
    assert (view.pixels() == expected(8)).all()


def test_labels_are_text_and_the_readout_has_the_overlay(offscreen):
    view, array = offscreen(400, HEADER + 200 + 64, 0), np.zeros((20, 40, 3), "u1")
    overlay = np.arange(8).reshape(2, 4) + 2**40
    boxes = np.array([[2, 2, 30, 9], [-5, 12, 30, 30]])
    view.show(array, boxes=boxes, labels=["%s<b>é", "left"], overlay=overlay, overlay_alpha=0)
    view.says("%s<b>é", np.s_[HEADER + 22 : HEADER + 38, 22:100])
    view.says("left", np.s_[HEADER + 122 : HEADER + 138, 2:100])
    view.send(MOVE, window_x=215, window_y=HEADER + 105)
    view.says(f"overlay {2**40 + 6}")
    view.show(array, boxes=boxes, labels=np.array([0.75, -3]))
    view.says("0.75", np.s_[HEADER + 22 : HEADER + 38, 22:100])


def test_a_frame_that_the_caller_writes_takes_layers_too(offscreen):
    view, array = offscreen(37, 23, BARE), np.zeros((23, 37, 4), "u1")
    array[..., 3] = 255
    with mirrored(array, {"overlay": (mask := pattern(5, 7)[..., 0] % 3), "host": ["overlay"]}) as (tensor, options):
        (frame,) = lib.tp_viewer_begin.outputs(view, tensor, picture(**options), None)
        check(lib.tp_image_write(lib.tp_frame_image(frame, 0), tensor, None, None))
        check(lib.tp_frame_end(frame))
        assert_layers(view.pixels(), array, overlay=mask)


def numbered(number):
    """A frame in which the picture, the overlay and the points all tell the number."""
    options = {"overlay": np.full((3, 3), 1 + number % 7), "points": np.array([[number % 40, 5]] * (1 + number % 900))}
    return np.full((11, 40, 3), number % 40, "u1"), options | {"overlay_alpha": 0.02, "host": ["points"] * (number % 2)}


@pytest.mark.threads
@pytest.mark.parametrize("through_a_feed", [False, True])
def test_layers_arrive_with_their_picture(offscreen, publisher, through_a_feed):
    view, seen = offscreen(40, 11, BARE), set()
    if through_a_feed:
        view.watch(os.getpid())

    def step(numbers=iter(range(0, 10**6, 37))):  # noqa: B008
        for _ in range(3):
            array, options = numbered(next(numbers))
            publisher.publish(b"x", array, **options) if through_a_feed else view.show(array, **options)
        if (pixels := view.next_image(50)) is not None and (red := (pixels[5, :, :3] == RED).all(-1)).any():
            middle = np.flatnonzero(red)[0] + 2 if not red[0] else np.flatnonzero(red)[-1] - 2
            seen.add((middle, pixels[0, 0, :3].min()))

    eventually(lambda: len(seen) > 25, step)
    assert all(abs(int(level) - middle) <= 3 for middle, level in seen), seen


def test_the_command_and_a_saved_feed(publisher):
    array, layers = pattern(41, 67), {"overlay": pattern(5, 7)[..., 0] % 3, "boxes": BOXES, "labels": np.arange(3)}
    layers |= {"points": np.asfortranarray(BOXES[:, 1:3]).astype(">f4"), "lines": np.zeros((0, 4))}
    for name, values in {"a": array, **layers}.items():
        np.save(name, values)
    arguments = [word for name in layers for word in (f"--{name}", f"{name}.npy")]
    if not CUDA:
        run("tensorpane", "render", "a.npy", "-o", "a.png", "--overlay-alpha", 0.3, *arguments)
        with Image.open("a.png") as image:
            assert_layers(np.asarray(image), array, overlay_alpha=0.3, **layers)
        assert "overwrite" in run("tensorpane", "render", "a.npy", "-o", "boxes.npy", *arguments, status=1).stderr
        assert (
            "none.npy: No such"
            in run("tensorpane", "render", "a.npy", "-o", "a.png", "--boxes", "none.npy", status=1).stderr
        )
    layers = {name: layers[name] for name in ("overlay", "boxes", "labels")}
    publisher.publish(b"x", array, **layers)
    assert_layers(saved(), array, **layers)


@pytest.mark.host
def test_view_follows_a_layers_file(serve):
    from serving import View

    np.save("a.npy", array := pattern(41, 67))
    np.save("mask.npy", np.zeros((2, 2), "u1"))
    tab = View(serve("view", "a.npy", "--overlay", "mask.npy"), 67, 41, bare=True)
    tab.shows(array)
    np.save("mask.npy", mask := np.array([[0, 1], [2, 0]]))
    tab.until(lambda got: np.abs(got - render_layers(array, overlay=mask)).max() <= 2)
    tab.close()
