"""Boxes in every format, and overlays of every kind, as models give them."""

import matplotlib
import numpy as np
import pytest
from binding import lib
from canvas import Look
from layered import assert_layers
from native import check
from reading import read
from reference import label_colour, pattern
from snapshots import snapshot_of
from window import BELOW, HEADER, TOOLBAR, field

pytestmark = pytest.mark.pixels

IMAGE = pattern(64, 128)
BLACK = np.zeros_like(IMAGE)
CORNERS = np.float32([[60, 40, 72, 52], [4, 2, 100, 30], [90, 10, 126, 62]])
SIZES, SIDES = CORNERS[:, 2:] - CORNERS[:, :2], np.float32([128, 64, 128, 64])
FORMATS = {"xyxy": CORNERS, "xywh": np.c_[CORNERS[:, :2], SIZES], "cxcywh": np.c_[CORNERS[:, :2] + SIZES / 2, SIZES]}
FORMATS |= {name + "n": boxes / SIDES for name, boxes in FORMATS.items()}


@pytest.mark.parametrize("name", FORMATS)
def test_every_box_format_gives_the_same_boxes_and_labels(pane, name):
    got = pane.show(IMAGE, (128, 64), boxes=FORMATS[name], box_format=name, labels=np.arange(3))
    assert_layers(got, IMAGE, boxes=CORNERS, labels=np.arange(3))
    assert [pane.canvas.label(index)[:2] for index in range(3)] == [tuple(box[:2]) for box in CORNERS]
    assert pane.info.problem == b""


@pytest.mark.parametrize(
    ("boxes", "given", "words"),
    [
        (FORMATS["cxcywhn"], None, "all boxes lie within one element; they would fit with box_format cxcywhn"),
        (FORMATS["xyxyn"], None, "within one element; they would fit with box_format xyxyn"),
        (FORMATS["xywh"], None, "some boxes are inverted; they would fit with box_format xywh"),
        (FORMATS["cxcywh"], None, "some boxes are inverted; they would fit with box_format cxcywh"),
        (CORNERS, "xyxyn", "as xyxyn, all boxes lie outside the picture; they would fit with box_format xyxy"),
        (CORNERS + 500, None, "all boxes lie outside the picture; box_format may be xywh or cxcywh, or they may be"),
    ],
)
def test_the_likely_format_is_named(pane, boxes, given, words):
    pane.show(IMAGE, boxes=np.r_[boxes, [[0] * 4, [np.nan] * 4]], box_format=given)
    problem = pane.info.problem.decode()
    assert problem.endswith(words) or (words.endswith("may be") and words in problem), problem


def test_render_names_it_too(painter, capfd):
    painter.render_array(IMAGE, boxes=FORMATS["cxcywhn"], shader="vec4 shade(ivec2 at) { return vec4(1); }")
    assert "they would fit with box_format cxcywhn" in capfd.readouterr().err


def test_scores_join_the_labels_and_leave_the_colours(pane):
    scores = np.float32([0.934, 0.5, 0.001234])
    plain = pane.show(BLACK, (128, 64), boxes=CORNERS, labels=["cat", "dog", "cat"])
    assert (pane.show(BLACK, (128, 64), boxes=CORNERS, labels=["cat", "dog", "cat"], scores=scores) == plain).all()
    assert [pane.canvas.label(index)[2] for index in range(3)] == [b"cat 0.934", b"dog 0.5", b"cat 0.001234"]
    assert_layers(pane.show(BLACK, (128, 64), boxes=CORNERS, scores=scores), BLACK, boxes=CORNERS)
    assert pane.canvas.label(0)[2] == b"0.934"


def test_each_tile_has_its_own_boxes_and_labels(pane):
    images, boxes = np.stack([IMAGE, ~IMAGE]), np.stack([CORNERS, CORNERS[::-1] * [[1], [np.nan], [1]]])
    labels = np.int16([[1, 2, 3], [4, 0, 6]])
    assert_layers(pane.show(images, (256, 64), boxes=boxes, labels=labels), images, boxes=boxes, labels=labels)
    assert [pane.canvas.label(index) for index in (0, 3, 4)] == [(60, 40, b"1"), (128 + 90, 10, b"4"), None]


@pytest.mark.host
def test_a_label_at_the_edge_stays_inside_the_pane(offscreen):
    view = offscreen(384, HEADER + 192 + BELOW, 0)
    view.show(BLACK, boxes=np.float32([[125, 62, 128, 64]]), labels=["bicycle"], scores=np.float32([0.75]))
    view.says("bicycle 0.75", np.s_[HEADER + 175 : HEADER + 192, 270:])


@pytest.mark.parametrize(
    ("axes", "shape"),
    [("hws", (9, 13, 5)), ("wh", (13, 9)), ("wh", (9, 9)), ("whn", (6, 6, 6)), ("cwsh", (3, 7, 4, 5))],
)
def test_a_mask_of_the_tensors_shape_follows_its_axes(painter, offscreen, axes, shape):
    rng, letters = np.random.default_rng(0), axes.replace("c", "")
    array = rng.integers(0, 256, shape, "u1")
    mask = rng.integers(0, 3, [size for size, letter in zip(shape, axes, strict=True) if letter != "c"])

    def upright(values, order):
        values = values.transpose([order.index(letter) for letter in "snchw" if letter in order])
        return values[2] if "s" in order else values

    options = {"axes": axes, "index": [2] * ("s" in axes), "overlay": mask}
    layout = "nhw" if "n" in axes else "chw" if "c" in axes else "hw"
    ends = {} if "c" in axes else {"vmin": array.min(), "vmax": array.max()}
    got = painter.render_array(array, **options)
    assert_layers(got, upright(array, axes), layout=layout, overlay=upright(mask, letters), **ends)

    shown, restored = (offscreen(*got.shape[1::-1]) for _ in range(2))
    shown.show(array, **options)
    with snapshot_of(shown) as panes:
        check(lib.tp_viewer_restore(restored, 0, panes))
    assert (restored.pixels() == got[..., :3]).all()


def test_one_mask_serves_every_channel_of_a_tile(painter):
    features, masks = field(2 * 5 * 9, 13).reshape(2, 5, 9, 13), pattern(18, 13, 1).reshape(2, 9, 13) % 3
    got = painter.render_array(features, axes="nchw", overlay=masks)
    assert_layers(got, features, layout="nchw", overlay=masks.repeat(5, 0))


@pytest.mark.parametrize(("picture", "ground"), [((1000, 700), 0), ((1000, 700), 2), ((25, 18), 0)])
def test_thin_lines_of_a_mask_show_when_it_is_reduced(pane, picture, ground):
    mask = np.full((1000, 700), ground, "u1")
    rows, columns = np.arange(13, 1000, 41), np.arange(17, 700, 53)
    mask[rows, :350], mask[:, columns[columns > 350]] = 1, 1
    got = pane.show(
        np.zeros((*picture, 3), "u1"), (72, 100), Look(zoom=100 / picture[0]), overlay=mask, overlay_alpha=1
    )
    half = (np.add(label_colour(1, True), label_colour(ground, True)) / 2).round()
    has_line = np.abs(got[..., :3] - half).max(-1) <= 1
    assert has_line[rows // 10, 5].all() and has_line[:, 5].sum() == len(rows)
    assert has_line[50, 36:].sum() in range((columns > 350).sum(), 2 * (columns > 350).sum())


def test_a_reduced_heat_map_is_averaged_and_keeps_its_nan(pane):
    heat = field(80, 120)
    heat[43, 77] = np.nan
    got = pane.show(np.zeros((80, 120, 3), "u1"), (12, 8), overlay=heat, overlay_alpha=1, cmap="gray")[..., :3]
    means = ((heat - np.nanmin(heat)) / (np.nanmax(heat) - np.nanmin(heat))).reshape(8, 10, 12, 10).mean((1, 3))
    assert np.nanmax(np.abs(got[..., 1] - 255 * means)) <= 1.01 and got[4, 7].tolist() == [255, 0, 255]


def test_a_label_map_of_floats_is_one_of_labels(painter):
    classes = pattern(64, 128, 1)[..., 0] % 4
    for overlay, options in (classes, {}), (classes, {"cmap": "labels"}), (classes % 2, {"cmap": "labels"}):
        for dtype in "f2", "f8":
            assert_layers(painter.render_array(IMAGE, overlay=overlay.astype(dtype), **options), IMAGE, overlay=overlay)


def test_heat_has_a_range_and_a_colour_bar(pane):
    def tint(overlay, **options):
        pixels = pane.show(BLACK, (128, 64), overlay=overlay, overlay_alpha=1, **options)[..., :3]
        return pixels, (pane.info.overlay_vmin, pane.info.overlay_vmax)

    viridis, heat = matplotlib.colormaps["viridis"], np.float32(np.arange(64 * 128).reshape(64, 128) % 97 / 128)
    for constant in 0.0, 1.0, 0.25:
        pixels, ends = tint(np.full((4, 8), constant))
        assert (pixels == np.rint(255 * np.array(viridis(constant)[:3]))).all() and ends == (0, 1)
    assert tint(heat * 1e-6)[1] == pytest.approx((0, 0.75e-6)) and pane.info.overlay_colors[255] == 0xFDE725
    assert tint(np.where(heat > 0, heat, np.finfo("f4").min))[1] == (1 / 128, 0.75)
    for overlay, top in (heat, 2), ((128 * heat).astype("u1"), 256):
        pixels, ends = tint(overlay, overlay_range=(0, top))
        assert (pixels == np.rint(255 * viridis(heat / 2)[..., :3])).all() and ends == (0, top)


def test_a_heat_map_over_a_photograph_in_a_viewer(offscreen):
    view, heat = offscreen(900, TOOLBAR + HEADER + 450 + BELOW, 0), 1e-6 * np.abs(field(8, 16)).clip(0.25, 2)
    view.show(IMAGE, overlay=heat, cmap="jet")
    pixels = view.pixels()[TOOLBAR:]
    assert_layers(
        pixels[HEADER:-BELOW][np.ix_(*[((np.arange(n) + 0.5) * 900 / 128).astype(int) for n in (64, 128)])],
        IMAGE,
        overlay=heat,
        cmap="jet",
    )
    assert "2.5e-07" in read(pixels[-48:-24, 450:550]) and "2e-06" in read(pixels[-48:-24, -100:])
