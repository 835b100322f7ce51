"""View shaders, through the C interface and the command."""

import colorsys
import os
import time
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from binding import DTYPES, Failure, Remotes
from feeds import saved
from layered import GREEN
from machines import Machine
from PIL import Image
from reference import MAGENTA, as_numbers, pattern
from support import ROOT, eventually, run
from window import BARE, HEADER, MOVE, SCROLL

pytestmark = pytest.mark.vulkan

INVERT = "vec4 shade(ivec2 at) { return vec4(1.0 - value(at).rgb / 255.0, 1); }"
SWAP = "vec4 shade(ivec2 at) { return vec4(value(at).gbr / 255.0, 1); }"
BROKEN = "// a comment\r\nvec4 shade(ivec2 at)\r\n{ return missing; }"


def assert_close(got, expected):
    assert got.shape[:2] == expected.shape[:2]
    assert np.abs(got[..., : expected.shape[-1]] - 255 * expected.clip(0, 1)).max() <= 1


def test_value_gives_the_tensors_own_numbers(painter):
    shader, rng = "vec4 shade(ivec2 at) { return (value(at) + 8.0) / 16.0; }", np.random.default_rng(0)
    for dtype in DTYPES[:-2]:
        for channels in (1, 2, 3, 4):
            array = rng.integers(0 if dtype.kind in "ub" else -8, 8, (5, 7, channels)).astype(dtype)
            expected = (np.pad(as_numbers(array), [(0, 0), (0, 0), (0, 4 - channels)]) + 8) / 16
            assert_close(painter.render_array(array, shader=shader, layout="hwc", mean=[9] * 3, vmax=2), expected)
    for dtype in DTYPES[-2:]:
        got = painter.render_array(np.array([[3 - 4j, np.nan]], dtype), shader=shader)
        assert_close(got, np.array([[np.array([11, 4, 8, 8]) / 16, np.array(MAGENTA) / 255]]))


def test_at_size_range_and_colormap(painter):
    array = np.random.default_rng(0).integers(-500, 900, (3, 1, 5, 7))
    shader = """vec4 shade(ivec2 at) {
        float beside = (value(at + ivec2(2, -1)).r - range.x) / (range.y - range.x);
        return vec4(vec2(at) / vec2(size), beside, colormap(float(at.x) / 7.0 + 0.01).g);
    }"""
    y, x = np.mgrid[:5, :7]
    green = matplotlib.colormaps["magma"](x / 7 + 0.01)[..., 1]
    for dtype, per_tile in [("i2", False), ("f4", True), ("i8", True), ("f8", False)]:
        tiles = []
        for tile in array[:, 0]:
            low, high = (tile.min(), tile.max()) if per_tile else (array.min(), array.max())
            beside = (tile[(y - 1).clip(0), (x + 2).clip(0, 6)] - low) / (high - low)
            tiles.append(np.stack([x / 7, y / 5, beside, green], -1)[::-1])
        options = {"origin": "lower", "columns": 3, "per_tile": per_tile, "cmap": "magma"}
        assert_close(painter.render_array(array.astype(dtype), shader=shader, **options), np.hstack(tiles))


def test_the_examples(painter):
    def shaded(array, name):
        return painter.render_array(array.astype("f4"), shader=ROOT / "examples" / "shaders" / f"{name}.glsl")

    rng = np.random.default_rng(0)
    flow = rng.normal(size=(2, 9, 13))
    hue, speed = np.arctan2(flow[1], flow[0]) / (2 * np.pi) % 1, np.minimum(np.hypot(*flow) / np.abs(flow).max(), 1)
    wheel = np.stack(np.vectorize(colorsys.hsv_to_rgb)(hue, speed, 1.0), -1)
    assert_close(shaded(flow, "flow"), wheel)
    assert_close(shaded(np.moveaxis(flow, 0, -1), "flow"), wheel)
    assert_close(shaded(flow / 200, "flow"), wheel)

    depth = rng.random((9, 13)).cumsum(1).cumsum(0)
    down, across = (slope[1:-1, 1:-1] * 6.5 / np.ptp(depth) for slope in np.gradient(np.pad(depth, 1, "edge")))
    normals = np.stack([across, down, np.ones_like(depth)], -1)
    assert_close(shaded(depth, "normals"), 0.5 + 0.5 * normals / np.linalg.norm(normals, axis=-1, keepdims=True))

    light = 10 ** rng.uniform(-4, 3, (9, 13, 3))
    linear = light / (1 + light)
    light[2, 3], linear[2, 3] = np.inf, 1
    assert_close(
        shaded(light, "tonemap"), np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    )


def test_a_users_names_and_macros_are_their_own(painter):
    names = (
        "square plus average grid type flags values target header layers p blend Range SIGN add fetch magnitude shift"
    )
    shader = "\ufeff#define x 3\r\n" + "".join(f"float {name}(float a) {{ return a; }}\r\n" for name in names.split())
    assert (painter.render_array(array := pattern(5, 7), shader=shader + INVERT)[..., :3] == ~array).all()


@pytest.mark.parametrize(
    ("shader", "words"),
    [
        (BROKEN, "does not compile: line 3: 'missing' : undeclared identifier"),
        ("void other() {}", r"must define vec4 shade\(ivec2 at\)"),
        ('#include "/etc/passwd"\n' + INVERT, "line 1: .*cannot include files"),
        ("layout(binding = 7) uniform sampler2D more;\n" + INVERT, "no uniform, buffer"),
        ("uniform float gain;\n" + INVERT, "no uniform, buffer"),
        ("#version 450\n" + INVERT, "leave out the #version line"),
        ("vec4 shade(ivec2 at) { double d = at.x; return vec4(d); }", "as double does"),
        (INVERT.ljust(65537), "over 65536 bytes"),
        (Path("/nowhere/a.glsl"), "/nowhere/a.glsl cannot be read: No such file"),
        (Path("/dev/zero"), "not a regular file"),
    ],
    ids=["line", "no shade", "include", "resource", "uniform", "version", "double", "size", "missing", "device"],
)
def test_a_bad_shader_is_explained(painter, shader, words):
    with pytest.raises(Failure, match=words):
        painter.render_array(pattern(5, 7), shader=shader)


def test_zoom_readout_layers_and_one_channel_go_on_working(offscreen):
    view, array = offscreen(120, 80, BARE), pattern(20, 30)
    view.show(array, shader=INVERT)
    view.shows(~array, 4)
    view.send(SCROLL, scroll=3)
    view.shows(~array[:10, :15], 8)
    view.press("C")
    view.shows(array[:10, :15, 0], 8, vmin=array[..., 0].min(), vmax=array[..., 0].max())
    view.press("0", "F")
    view.show(array, shader=INVERT, boxes=np.array([[2, 3, 9, 9]]))
    assert view.pixels()[12, 20].tolist() == list(GREEN)
    view = offscreen(400, HEADER + 200 + 64, 0, share=view)
    view.send(MOVE, window_x=50 + 175, window_y=HEADER + 45)
    view.says("[4, 17, :] = {}, {}, {}".format(*array[4, 17]))


@pytest.mark.threads
@pytest.mark.parametrize("way", ["shown", "feed", pytest.param("pipe", marks=pytest.mark.host)])
def test_a_file_is_followed_with_no_new_frame_and_an_error_keeps_the_picture(offscreen, publisher, tmp_path, way):
    (path := tmp_path / "a.glsl").write_text(INVERT.ljust(65536))
    view, array, node = offscreen(70, 50, BARE), pattern(50, 70), Machine(tmp_path, "node2")
    labelled = offscreen(700, 200, 0, share=view)
    with node.publisher() as far, Remotes(*[node.via()] * (way == "pipe")) as remotes:
        if way == "shown":
            view.show(array, shader=path)
        else:
            (far if way == "pipe" else publisher).publish(b"x", array, shader=path)
            view.watch(os.getpid(), remotes=remotes)
        view.shows(~array)
        path.write_text(BROKEN)
        labelled.says("the shader does not compile: line 3: 'missing'", np.s_[HEADER : HEADER + 17])
        view.shows(~array)
        path.unlink()  # as an editor may, on its way to saving
        view.wait(300)
        path.write_text(SWAP)
        view.shows(array[..., [1, 2, 0]])


@pytest.mark.host
def test_a_file_may_be_gone_while_it_is_saved_but_not_for_long(painter, tmp_path):
    (path := tmp_path / "a.glsl").write_text(INVERT)
    array = pattern(5, 7)
    painter.render_array(array, shader=path)  # compiles, which takes a while
    painter.render_array(array, shader=path)
    path.unlink()
    assert (painter.render_array(array, shader=path)[..., :3] == ~array).all()
    time.sleep(1)
    with pytest.raises(Failure, match="No such file"):
        painter.render_array(array, shader=path)


@pytest.mark.host
def test_a_file_is_read_by_the_thread_that_paints_and_in_time_for_each_frame(offscreen, publisher, tmp_path):
    def bytes_read_here():
        return int(Path("/proc/thread-self/io").read_text().split()[1])

    (path := tmp_path / "a.glsl").write_text(INVERT.ljust(65536))
    view, array = offscreen(70, 50, BARE), pattern(50, 70)
    view.show(array, shader=path)
    publisher.publish(b"x", array, shader=path)
    for text, expected in [(INVERT, ~array), (SWAP, array[..., [1, 2, 0]])] * 2:
        path.write_text(text.ljust(65536))
        before = bytes_read_here()
        view.show(array, shader=path)
        publisher.publish(b"x", array, shader=path)
        assert bytes_read_here() - before < 65536
        assert (view.pixels() == expected).all()
    path.unlink()
    with pytest.raises(Failure, match="No such file"):
        eventually(lambda: view.show(array, shader=path) or False)


def test_each_frame_of_a_feed_has_its_own_shader_or_none(offscreen, publisher):
    view, array = offscreen(70, 50, BARE), pattern(50, 70)
    view.watch(os.getpid())
    for shader, expected in [(INVERT, ~array), (None, array), (SWAP, array[..., [1, 2, 0]]), (INVERT, ~array)]:
        publisher.publish(b"x", array, shader=shader)
        view.shows(expected)
    assert (saved()[..., :3] == ~array).all()


@pytest.mark.host
def test_render_fails_with_the_compilers_words_and_leaves_the_old_output(runtime):
    np.save("a.npy", array := pattern(9, 13))
    arguments = ["tensorpane", "render", "a.npy", "-o", "a.png", "--shader", "a.glsl"]
    Path("a.glsl").write_text(INVERT, "utf-8-sig")
    run(*arguments)
    for text, encoding, words in [(BROKEN, "utf-8", "line 3: 'missing'"), (SWAP, "utf-16", "saved as UTF-8")]:
        Path("a.glsl").write_text(text, encoding)
        assert words in run(*arguments, status=1).stderr
        with Image.open("a.png") as image:
            assert (np.asarray(image)[..., :3] == ~array).all()
