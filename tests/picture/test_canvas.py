"""The public painter: looks, geometry, reading back, and any image as the source."""

import canvas as tp
import matplotlib
import numpy as np
import pytest
from binding import COLORMAPS, SCALES, Failure, Image, check, ffi, lib
from canvas import Canvas, Look, Ring
from formats import FORMATS
from layered import assert_layers
from reference import assert_picture, pattern
from window import GROUND, field

pytestmark = pytest.mark.vulkan


@pytest.fixture
def canvas(context, painter):
    with Canvas(context, painter) as made:
        yield made


@pytest.fixture
def ring(context):
    with Ring(context) as made:
        yield made


def test_every_look(canvas, ring):
    ring.show(array := field(2 * 9, 13).reshape(2, 9, 13), vmin=-1, columns=2)
    most = np.abs(array).max()
    for look, options in [
        (Look(), {"vmin": -1}),
        (
            Look(tp.COLORMAP | tp.RANGE, lib.TP_COLORMAP_TURBO, 0, -2, 0.5),
            {"vmin": -2, "vmax": 0.5, "cmap": "turbo"},
        ),
        (Look(tp.PER_TILE), {"per_tile": True}),
        (Look(tp.SCALE, scale=SCALES.index("symmetric")), {"vmin": -most, "vmax": most}),
        (Look(tp.RANGE, vmin=0, vmax=4, exposure=2), {"vmin": 0, "vmax": 1}),
    ]:
        assert_picture(canvas.paint(ring, 26, 9, look), array, columns=2, **options)
    got = canvas.paint(ring, 31, 9, Look(tp.BACKDROP, gap=3, zoom=1))
    assert_picture(np.hstack([got[:, :13], got[:, 16:29]]), array, columns=2, vmin=-1)
    assert (got[:, [13, 14, 15, 29, 30]] == (*GROUND, 255)).all()

    ring.show(colour := pattern(9, 13))
    assert_picture(canvas.paint(ring, 13, 9, Look(channel=2)), colour[..., 1])
    assert (canvas.paint(ring, 13, 9, Look(tp.SWAP_RED_BLUE))[..., 2::-1] == colour).all()
    assert [lib.tp_colormap_name(index) for index in range(15)] == [b"auto", *map(str.encode, COLORMAPS), None]


def test_zoom_and_pan_and_the_way_between_pixels_and_elements(canvas, ring):
    assert canvas.navigate(look := Look(), 0, 0, 2, 0, 0) > 0 and canvas.locate(0, 0)[0] == -1 and not canvas.info()
    ring.show(array := pattern(2 * 10, 15).reshape(2, 10, 15, 3), origin="lower")
    whole = np.hstack(array[:, ::-1])
    assert (canvas.paint(ring, 60, 20, look)[::2, ::2, :3] == whole).all()
    canvas.navigate(look, 40, 8, 2.5, 0, 0)
    canvas.navigate(look, 0, 0, 1, -10, 3)
    assert (look.zoom, look.x, look.y) == pytest.approx((5, 14, 1.8))
    got = canvas.paint(ring, 60, 20, look)
    for x, y in [(0, 0), (7, 1), (59, 19), (31, 10)]:
        tile, column, row = canvas.locate(x, y)
        assert (got[y, x, :3] == array[tile, int(row), int(column)]).all() and tile == (x >= 5)
        assert canvas.project(tile, column, row) == pytest.approx((x + 0.5, y + 0.5))
    canvas.navigate(look, 0, 0, 1e9, 1e8, 0)
    assert look.zoom == 1024 and -60 < look.x * look.zoom < 0


def test_the_default_map_is_reported_as_viridis_and_a_looks_map_gives_no_hint(canvas, ring):
    ring.show(array := field(9, 13))
    for look in (Look(), Look(tp.COLORMAP, lib.TP_COLORMAP_AUTO)):
        assert_picture(canvas.paint(ring, 13, 9, look), array, cmap="viridis")
        assert canvas.info().colormap == lib.TP_COLORMAP_VIRIDIS
    ring.show(np.zeros((9, 13, 3), "u1"))
    canvas.paint(ring, 13, 9, Look(tp.COLORMAP, lib.TP_COLORMAP_MAGMA))
    assert canvas.info().hints == 0


def test_reading_back(canvas, ring):
    array = np.random.default_rng(0).normal(size=(9, 13)) + 1e9
    array[0, :3] = np.nan, np.inf, np.nan
    ring.show(array, cmap="magma")
    canvas.paint(ring, 52, 36, Look(tp.CURSOR, cursor_x=30, cursor_y=9))
    info, finite = canvas.info(), array[np.isfinite(array)]
    assert (info.width, info.height, info.channels, info.nan_count, info.infinity_count) == (13, 9, 1, 2, 1)
    assert (info.vmin, info.vmax) == pytest.approx((finite.min(), finite.max()), abs=1e-6)
    assert list(info.histogram[0]) == np.histogram(finite, 64)[0].tolist()
    assert info.colors[255] == int(matplotlib.colors.to_hex(matplotlib.colormaps["magma"](1.0))[1:], 16)
    assert info.readout.decode() == f"[2, 7] = {array[2, 7]}" and info.problem == b""
    assert canvas.element().values[0] == array[2, 7] and not canvas.element(0, 8, 2)

    ring.show(wide := np.random.default_rng(0).integers(2**63, size=(9, 13, 3)))
    canvas.paint(ring, 52, 36, Look(tp.VISIBLE, zoom=8, x=4, y=3))
    assert canvas.element().values[0] == array[2, 7]  # until it is asked for the newer one
    assert canvas.info().readout == b"" and not canvas.element() and not canvas.element(0, 3, 3)
    assert all(list(canvas.element(0, x, y).bits[:3]) == wide[y, x].tolist() for x, y in [(4, 3), (10, 7), (6, 5)])


def test_paintings_that_never_run_do_not_stop_later_results(context, canvas):
    with Image(context, tp.RGBA8, texels := pattern(9, 13, 4)[None]) as image:
        arguments = tp.Source(image=image), Look(), tp.whole_target(13, 9)
        with pytest.raises(Failure):
            context.run(lambda cmd: [check(lib.tp_canvas_cmd_paint(canvas, cmd, *arguments)) for _ in range(20)] and -1)
        assert not canvas.info()
        for x in range(12):
            canvas.paint(image, 13, 9, Look(tp.CURSOR, cursor_x=x, cursor_y=4))
            assert canvas.info() and list(canvas.element().bits) == texels[0, 4, x].tolist()


def test_layers_labels_and_shaders(canvas, ring):
    array, boxes = pattern(30, 40), np.array([[3, 2, 20, 11], [-9, 14, 5, 50], [50, 1, 60, 9], [np.nan] * 4])
    for count in (2, 4, 4, 4, 4, 4):  # every frame of the ring is used again
        ring.show(array, boxes=boxes[:count], host=["boxes"])
        assert_layers(canvas.paint(ring, 40, 30), array, boxes=boxes[:count])
    ring.show(array, boxes=boxes, labels=["one", "é" * 99, "", ""], shader="vec4 shade(ivec2 at) { return vec4(1); }")
    canvas.paint(ring, 80, 60)
    assert canvas.info().label_count == 4
    assert [canvas.label(i) for i in range(4)] == [(6, 4, b"one"), (0, 28, ("é" * 99).encode()[:127]), None, None]
    assert (canvas.paint(ring, 40, 30, Look(tp.NO_LAYERS)) == 255).all() and canvas.info().label_count == 0
    for shader in (b"vec4 shade(ivec2 at) { return vec4(0, 0, 1, 1); }", b"\noops"):
        assert (canvas.paint(ring, 40, 30, Look(tp.NO_LAYERS, shader=shader)) == (0, 0, 255, 255)).all()
        assert canvas.info().problem.startswith(b"the shader does not compile: line") == (shader == b"\noops")


def test_an_image_of_any_format(context, canvas):
    rng = np.random.default_rng(0)
    for each in FORMATS:
        texels = rng.integers(0 if each.dtype.kind == "u" else -100, 100, (1, 9, 13, each.channels)).astype(each.dtype)
        values = texels[0][..., [2, 1, 0, 3]] if each.bgra else texels[0]
        with Image(context, each.vk, texels) as image:
            got = canvas.paint(image, 13, 9, Look(tp.RANGE | tp.CURSOR, vmin=-9, vmax=90, cursor_x=11, cursor_y=2))
        shown = np.dstack([values, np.full((9, 13), -9)]).astype("f4") if each.channels == 2 else values
        assert_picture(got, shown, vmin=-9, vmax=90, layout="hwc")
        assert canvas.info() and canvas.element().values[: each.channels] == (*values[2, 11].tolist(),)


def test_packed_formats_depth_and_any_level_and_layer(context, canvas):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 960, (9, 13, 3), "u4")
    halves = (codes << np.uint32([4, 4, 5])).astype("u2").view("f2")
    depths = rng.random((1, 9, 13, 1), "f4")
    layers = pattern(3 * 9, 13, 4).reshape(3, 9, 13, 4)
    for vk, texels, how, source, values, options in [
        (
            64,
            (codes << np.uint32([0, 10, 20])).sum(-1, "u4")[None, ..., None],
            {},
            {},
            codes.astype("u2"),
            {"vmax": 1023},
        ),
        (122, (codes << np.uint32([0, 11, 22])).sum(-1, "u4")[None, ..., None], {}, {}, halves, {}),
        (126, depths, {}, {}, depths[0], {}),
        (tp.RGBA8, layers, {}, {"layer": 2}, layers[2], {}),
        (tp.RGBA8, layers, {"kind": "3d"}, {"layer": 1}, layers[1], {}),
        (tp.RGBA8, layers[:1], {"level": 1}, {"level": 1}, layers[0], {}),
    ]:
        with Image(context, vk, texels, **how) as image:
            assert_picture(
                canvas.paint(image, 13, 9, Look(tp.CURSOR, cursor_x=5, cursor_y=7), **source), values, **options
            )
        assert canvas.info() and canvas.element().values[: values.shape[2]] == (*values[7, 5].tolist(),)


def test_its_own_texture_grows(canvas, ring):
    ring.show(pattern(9, 13))
    u, v, views = ffi.new("float *"), ffi.new("float *"), [lib.tp_canvas_texture(canvas, None, None)]
    for width, height, corner in [(40, 30, (1, 1)), (10, 30, (0.25, 1)), (41, 30, (41 / 80, 1))]:
        canvas.paint(ring, width, height, own_texture=True)
        views.append(lib.tp_canvas_texture(canvas, u, v))
        assert (u[0], v[0]) == pytest.approx(corner)
    assert views[0] is None and views[1] == views[2] != views[3]


def test_an_unchanged_source_is_painted_again_only_for_a_new_look(canvas, ring):
    ring.show(array := field(9, 13))
    canvas.paint(ring, 13, 9)
    assert not canvas.paint(ring, 13, 9, Look(tp.CURSOR, cursor_x=3), flags=tp.UNCHANGED).any()  # a new, blank target
    assert canvas.info() and canvas.element().values[0] == array[0, 3]
    assert_picture(
        canvas.paint(ring, 13, 9, Look(tp.COLORMAP, lib.TP_COLORMAP_MAGMA), flags=tp.UNCHANGED), array, cmap="magma"
    )


def test_a_failed_paint_makes_the_next_start_afresh(canvas, ring):
    ring.show(array := field(9, 13))
    canvas.paint(ring, 13, 9)
    with pytest.raises(Failure, match="over 65536 bytes"):
        canvas.paint(ring, 13, 9, Look(shader=b" " * 2**21))
    assert_picture(canvas.paint(ring, 13, 9, flags=tp.UNCHANGED), array)


@pytest.mark.parametrize(
    ("look", "source", "words"),
    [
        (Look(1 << 11), {}, "unknown bits"),
        (Look(colormap=14), {}, "colour map is 14"),
        (Look(scale=5), {}, "scale is 5"),
        (Look(tp.RANGE, vmin=2, vmax=1), {}, "range is 2 to 1"),
        (Look(zoom=float("nan")), {}, "zoom is nan"),
        (Look(stroke_width=17), {}, "stroke width 17"),
        (Look(), {"layer": 1}, "layer is 1"),
        (Look(), {"level": 1}, "level"),
    ],
)
def test_a_wrong_look_or_source_is_named(context, canvas, look, source, words):
    with Image(context, tp.RGBA8, pattern(9, 13, 4)[None]) as image, pytest.raises(Failure, match=words):
        canvas.paint(image, 13, 9, look, **source)
