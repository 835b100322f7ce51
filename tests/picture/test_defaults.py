"""The ranges and the channels that pictures get by default, each against the options that spell out the right one."""

import time

import canvas as tp
import ml_dtypes
import numpy as np
import pytest
from binding import Image, lib
from canvas import Look
from native import check
from reading import read
from reference import assert_picture, label_colour, pattern, render, to_cielab
from support import eventually
from window import HEADER, field

pytestmark = pytest.mark.pixels

Y, X = np.mgrid[:45, :67]
PHOTO = np.dstack([X / 66, Y / 44, X * Y % 17 / 16]).astype("f4")
NOISE = field(45, 67 * 4).reshape(45, 67, 4)
UNIT = {"vmin": 0, "vmax": 1}


def replaced(array, where, value):
    array = array.copy()
    array[where] = value
    return array


def whole(array):
    return {"vmin": float(array.min()), "vmax": float(array.max())}


def masked_scores(dtype, value=None):
    scores = NOISE[..., 0].astype(dtype)
    return replaced(scores, X > Y, value or ml_dtypes.finfo(dtype).min), whole(scores[X <= Y].astype("f8"))


HOT = replaced(PHOTO, (3, 4), 1.6)
HDR = replaced(PHOTO, np.s_[:9], 40 * PHOTO[:9])
SPECK = replaced(np.zeros_like(PHOTO), np.s_[3:5, 7:10], [[200, 90, 30]])
RANGES = {
    "signed colours": (array := 0.48 * PHOTO - 0.24, whole(array)),
    "small signed colours": (array := 0.04 * PHOTO - 0.02, whole(array)),
    "gradients": (array := 1e-4 * PHOTO, whole(array)),
    "gradients as doubles": (array := 1e-4 * NOISE[..., :3].astype("f8"), whole(array)),
    "10 bits": ((1023 * PHOTO).astype("u2"), {"vmin": 0, "vmax": 1023}),
    "12 bits, not all in use": ((1024 * PHOTO).astype("u2"), {"vmin": 0, "vmax": 4095}),
    "one hot pixel": (HOT, UNIT),
    "one hot pixel as doubles": (HOT.astype("f8"), UNIT),
    "a raster": (replaced(X * 3.0 + Y, X < 13, -3.4028235e38).astype("f4"), {"vmin": 39, "vmax": 242}),
    "a raster as doubles": (replaced(X * 3.0 + Y, X < 13, -3.4028235e38), {"vmin": 39, "vmax": 242}),
    **{f"attention of {np.dtype(kind)}": masked_scores(kind) for kind in ("f2", ml_dtypes.bfloat16, "f4", "f8")},
    "attention cast from bf16": masked_scores("f4", float(ml_dtypes.finfo(ml_dtypes.bfloat16).min)),
    "attention cast from f16": masked_scores("f4", -65504),
    "attention of f16, with its mask added": masked_scores("f2", 17 - 65504),
    "a causal mask": (replaced(0 * PHOTO[..., 0], X > Y, np.finfo("f4").min), {"vmin": -1, "vmax": 0}),
    "a causal mask of infinities": (replaced(0.0 * X, X > Y, -np.inf), {"vmin": -1, "vmax": 0}),
    "all true": (np.ones((45, 67), bool), UNIT),
    "complex128": (array := 1e9 + X % 8 + 0j, whole(array.real)),
    # These were right in 0.2.
    "a dark video": (0.03 * PHOTO, UNIT),
    "an HDR render": (HDR, whole(HDR)),
    "a small object": (SPECK, whole(SPECK)),
    "a small object from 0 to 1": (SPECK / 255, UNIT),
    "a dim constant": (np.full_like(PHOTO, 0.001), UNIT),
    "dark bytes": ((20 * PHOTO).astype("u1"), {"vmin": 0, "vmax": 255}),
    "the greatest f8": (array := (448 * PHOTO[..., 0]).astype(ml_dtypes.float8_e4m3fn), {"vmin": 0, "vmax": 448}),
}


@pytest.mark.parametrize("name", RANGES)
def test_the_range_in_render_and_on_a_canvas(painter, pane, name):
    array, ends = RANGES[name]
    assert_picture(painter.render_array(array), array, **ends)
    assert_picture(pane.show(array, (67, 45)), array, **ends)
    assert (pane.info.vmin, pane.info.vmax) == pytest.approx((ends["vmin"], ends["vmax"]), rel=1e-6, abs=0)


def test_the_same_in_a_viewer(offscreen):
    view = offscreen(67, 45)
    for name in "signed colours", "10 bits", "a raster", "one hot pixel", "all true", "complex128":
        view.show(RANGES[name][0])
        assert_picture(view.pixels(), RANGES[name][0], **RANGES[name][1])


@pytest.mark.parametrize("scale", ["robust", "symmetric", "log"])
def test_no_scale_counts_a_masking_value(pane, scale):
    array = replaced(np.abs(NOISE[..., 0]) + 1, X > Y, np.finfo("f4").max)
    pane.show(array, look=Look(tp.CURSOR, cursor_x=7, cursor_y=2), scale=scale)
    assert 3 < pane.info.vmax < 6 and pane.info.infinity_count == 0 and b"3.4028235e+38" in pane.info.readout


def test_the_header_counts_what_is_clipped_and_states_the_bits(offscreen):
    view = offscreen(700, 300, 0)
    view.show(replaced(HOT, (5, 6, 0), -0.1))
    view.says("4 clipped", np.s_[:HEADER])
    for top, bits in (1023, 10), (9000, 14), (200, 14):
        view.show(array := (top * PHOTO).astype("u2"))
        view.says(f"{bits} bits", np.s_[:HEADER])
    assert view.pixels()[100:200, 300:400].max() <= round(array.max() * 255 / 2**14) == 3


def test_complex128_keeps_every_bit(pane):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(40, 2)) * 10.0 ** rng.integers(-3, 3, (40, 2)) * 10.0 ** rng.integers(-320, 300, (40, 1))
    for real, imaginary in [*parts, (1.2e308, 1.2e308), (3e-323, 4e-323)]:
        pane.show(np.full((1, 1), complex(real, imaginary)), look=Look(tp.CURSOR, cursor_x=3, cursor_y=3))
        exact, element = np.hypot(np.longdouble(real), np.longdouble(imaginary)), pane.canvas.element()
        assert abs(pane.info.vmin - exact) <= 0.51 * np.longdouble(np.spacing(pane.info.vmin))
        assert np.uint64([element.bits[0], element.imaginary_bits[0]]).view("f8").tolist() == [real, imaginary]
    pane.show(np.full((1, 1), 1e9 + 0.25 - 4j), look=Look(tp.CURSOR, cursor_x=3, cursor_y=3))
    assert pane.info.readout.startswith(b"[0, 0] = 1000000000.25-4j (abs 1000000000.25")


def test_a_shader_gets_the_phase_of_complex128(painter):
    array = (PHOTO[..., 0] + 1j * PHOTO[..., 1]).astype("c16")
    got = painter.render_array(array, shader="vec4 shade(ivec2 at) { return vec4(value(at).rg, 0, 1); }")
    assert np.abs(got[..., :2] - 255 * PHOTO[..., :2]).max() <= 0.6


ONE_HOT = np.eye(4)[(X + Y) % 4]
ALPHA = X * Y % 256


@pytest.mark.parametrize(
    ("array", "options", "alpha", "hint"),
    [
        (np.maximum(0, NOISE), {}, 255, lib.TP_HINT_FOURTH_CHANNEL),
        (np.maximum(0, NOISE), {"vmin": 0, "vmax": 2}, 255, lib.TP_HINT_FOURTH_CHANNEL),
        (np.maximum(0, NOISE), {"layout": "hwc"}, 255 * NOISE[..., 3].clip(0, 1), 0),
        (np.dstack([255 * PHOTO, ALPHA]), {}, ALPHA, 0),
        (np.dstack([PHOTO, 0.5 + ALPHA / 510]), {}, 127.5 + ALPHA / 2, 0),
        (np.dstack([PHOTO, np.ones((45, 67))]) * (X < 9)[..., None], {}, 255 * (X < 9), 0),
        (np.dstack([1023 * PHOTO, 4 * ALPHA]).astype("u2"), {}, 4 * ALPHA * 255 / 1023, 0),
        (np.dstack([1023 * PHOTO, 257 * ALPHA]).astype("u2"), {}, ALPHA, 0),
        (pattern(45, 67, 4), {}, pattern(45, 67, 4)[..., 3], 0),
        (ONE_HOT.astype("f4"), {}, 255 * ONE_HOT[..., 3], lib.TP_HINT_ALPHA),
        (ONE_HOT.astype("i8"), {}, ONE_HOT[..., 3], lib.TP_HINT_ALPHA | lib.TP_HINT_DIM),
    ],
)
def test_a_fourth_channel_is_alpha_only_if_it_looks_so(painter, pane, array, options, alpha, hint):
    got = painter.render_array(array, **options)
    assert np.abs(got[..., 3] - np.float64(alpha)).max() <= 0.6
    assert_picture(got[..., :3], array[..., :3], **options)
    pane.show(array, **options)
    assert pane.info.hints == hint


def test_three_planes_with_a_colour_map_are_tiles(painter):
    planes = np.stack([X // 9, Y // 7, (X + Y) // 20])
    for options in {"cmap": "labels"}, {"cmap": "magma"}, {"colors": pattern(8, 3, 1)[..., 0]}:
        assert_picture(painter.render_array(planes, **options), planes, layout="nhw", **options)
    assert_picture(painter.render_array(planes.transpose(1, 2, 0), cmap="labels"), planes, layout="nhw", cmap="labels")
    for options in {"cmap": "magma", "overlay": NOISE[..., 0]}, {"cmap": "magma", "layout": "chw"}, {}:
        assert painter.render_array(planes, **options).shape == (45, 67, 4)


@pytest.mark.parametrize("dtype", ["u1", "i8", "?"])
def test_class_k_takes_row_k(painter, dtype):
    table, classes = pattern(5, 3, 1)[..., 0], ((X + Y) % 3).astype(dtype)
    assert (painter.render_array(classes, colors=table)[..., :3] == table[classes.astype(int)]).all()
    assert (painter.render_array(0 * X + 3, colors=table)[..., :3] == table[3]).all()
    over = painter.render_array(0 * PHOTO, colors=table, overlay=classes, overlay_alpha=1)[..., :3]
    assert (over == table[classes.astype(int)] * (classes != 0)[..., None]).all()


def test_a_table_is_stretched_if_it_lacks_a_class_or_there_is_a_range(painter, pane):
    table, classes = pattern(5, 3, 1)[..., 0], (X + Y) % 3
    for array, options in (4 * classes, {}), (classes - 1, {}), (classes, {"vmin": 0}), (classes, {"scale": "minmax"}):
        assert (painter.render_array(array, colors=table, **options)[..., :3] == table[2 * classes]).all()
    over = pane.show(0 * PHOTO, (67, 45), colors=table, overlay=0 * X + 9, overlay_alpha=1)
    assert (over[..., :3] == label_colour(9, True)).all() and pane.info.hints == lib.TP_HINT_OVERLAY_TABLE


def test_labels_are_far_apart(painter):
    places = to_cielab(painter.render_array(np.arange(256), cmap="labels")[0, :, :3])
    distances = np.linalg.norm(places[:, None] - places, axis=-1) + np.diag([np.inf] * 256)
    assert distances.min() >= 10 and distances[:21, :21].min() >= 19.58


@pytest.mark.parametrize(
    ("hint", "array", "options", "cure"),
    [
        (lib.TP_HINT_DIM, (3 * PHOTO).astype("i8"), {}, {"scale": "minmax"}),
        (lib.TP_HINT_OUTLIERS, replaced(NOISE[..., 0], (3, 4), 1e4), {}, {"scale": "robust"}),
        (lib.TP_HINT_FAR_VALUES, masked_scores("f4", -1e9)[0], {}, {"vmin": -3}),
        (lib.TP_HINT_TABLE, replaced(X % 3, Y < 5, 255), {"colors": pattern(5, 3)[..., 0]}, {"vmin": 0, "vmax": 5}),
        (lib.TP_HINT_TABLE, replaced(X % 3, Y < 5, -1), {"colors": pattern(5, 3)[..., 0]}, {"vmin": 0, "vmax": 5}),
        (lib.TP_HINT_COLORMAP, pattern(45, 67), {"cmap": "viridis"}, {"cmap": "auto"}),
        (lib.TP_HINT_LAYOUT, pattern(3, 80), {}, {"layout": "hwc"}),
        (lib.TP_HINT_CHANNELS_LAST, field(30 * 40, 1024).reshape(30, 40, 1024), {}, {"layout": "nhwc"}),
        (lib.TP_HINT_CHANNELS_LAST, field(48 * 64, 8).reshape(48, 64, 8), {}, {"layout": "nhw"}),
        (lib.TP_HINT_OVERLAY_ASPECT, PHOTO, {"overlay": X.T}, {"overlay": X[::8, ::8]}),
        (0, field(64 * 14, 14).reshape(64, 14, 14), {}, {}),
        (0, field(8 * 80, 900).reshape(8, 80, 900), {}, {}),
        (0, 0.1 * PHOTO, {}, {}),
        (0, HOT, {}, {}),
        (0, np.exp(-((X - 30) ** 2 + (Y - 20) ** 2) / 50), {}, {}),
        (0, np.zeros((45, 67, 3), "u1"), {}, {}),
        (0, replaced(np.zeros((45, 67)), (3, 4), 1), {}, {}),
    ],
)
def test_a_doubt_is_said_and_has_a_cure(pane, hint, array, options, cure):
    pane.show(array, **options)
    assert pane.info.hints == hint
    pane.show(array, **options | cure)
    assert pane.info.hints == 0


def test_render_and_a_viewer_put_a_doubt_into_words(painter, offscreen, capfd):
    painter.render_array(np.zeros((31, 40, 256), "u1"))
    assert "[31, 40, 256] could have its channels last; taking it as thin tiles. Set layout" in capfd.readouterr().err
    view = offscreen(1000, 300, 0)
    view.show(np.maximum(0, NOISE))
    assert "does not look like alpha, and is left out" in read(view.pixels()[-64 : -64 + 18])


# Frames on either side of each rule, and what tells which side a pane is on.
FLICKERS = {
    "range": ({"array": 0.9 * PHOTO}, {"array": HDR}, lambda pane, pixels: pane.info.vmax == 1),
    "integers": (
        {"array": (200 * PHOTO).astype("i4")},
        {"array": (300 * PHOTO).astype("i4")},
        lambda pane, pixels: pane.info.vmax == 255,
    ),
    "alpha": (
        {"array": np.dstack([PHOTO, PHOTO[..., 0]])},
        {"array": np.dstack([PHOTO, 2 * PHOTO[..., 0]])},
        lambda pane, pixels: pixels[..., 3].min() < 255,
    ),
    "classes": (
        {"array": X % 3, "colors": np.eye(3)},
        {"array": X % 4, "colors": np.eye(3)},
        lambda pane, pixels: pane.info.vmax == 2,
    ),
    "overlay": (
        {"array": PHOTO, "overlay": X % 3.0},
        {"array": PHOTO, "overlay": X % 2.5},
        lambda pane, pixels: not pane.info.overlay_colors,
    ),
}


@pytest.mark.parametrize("rule", FLICKERS)
def test_a_choice_is_held_through_frames_that_disagree_now_and_then(pane, rule):
    first, other, has_first_choice = FLICKERS[rule]
    for frame in first, other, first:  # the first painting of each may compile for over a second
        pane.show(size=(67, 45), **frame)
    eventually(lambda: has_first_choice(pane, pane.show(size=(67, 45), **first)))
    for frame in [other, other, first] * 3:
        assert has_first_choice(pane, pane.show(size=(67, 45), **frame))
        assert pane.info.is_held == (frame is other)


def test_a_choice_changes_after_a_second_of_frames_and_at_once_after_a_rest(pane):
    pane.show(HDR[1:])
    pane.show(PHOTO)
    began = time.monotonic()
    eventually(lambda: pane.show(HDR) is not None and pane.info.vmax == 40)
    assert time.monotonic() - began > 0.99
    for array in 0 * PHOTO, HDR, PHOTO:  # a black frame has no say
        pane.show(array)
    assert pane.info.is_held and pane.info.vmin == 0
    time.sleep(1)
    pane.paint(flags=tp.UNCHANGED)
    assert not pane.info.is_held and pane.info.vmax == 1


def test_a_viewer_settles_by_itself_once_the_frames_stop(offscreen):
    view, gradients = offscreen(67, 45), 1e-4 * PHOTO
    for _ in range(2):
        view.show(PHOTO)
        view.pixels()
    view.show(gradients)
    assert not view.next_image()[..., :3].any()
    assert_picture(view.next_image(), gradients, **whole(gradients))


def test_the_painter_holds_a_choice_for_each_ring(context, painter):
    def paint(ring, array):
        ring.show(array)
        with Image(context, tp.RGBA8, np.zeros((1, 45, 67, 4), "u1")) as into:
            target = tp.whole_target(67, 45, lib.tp_image_vk(into))
            check(
                lib.probe_read_frame(
                    ring, into, lambda cmd, frame: lib.tp_painter_cmd_paint(painter, cmd, frame, target)
                )
            )
            return into.texels()[0]

    with tp.Ring(context) as one, tp.Ring(context) as other:
        for ring, array, ends in [(one, PHOTO, UNIT)] * 2 + [(other, HDR, whole(HDR)), (one, HDR, UNIT)]:
            assert np.abs(paint(ring, array) - render(array, **ends).astype(int)).max() <= 1


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_the_high_end_is_exact_however_far_off_the_low_one_is(pane, dtype):
    pane.show(np.array([[-2e9, 1, 3]], dtype))
    assert (pane.info.vmin, pane.info.vmax) == (-2e9, 3)
