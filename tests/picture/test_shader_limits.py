"""Any view shader gets a picture or an error, in bounded time and memory."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from binding import Failure
from canvas import Canvas, Ring
from feeds import open_files
from PIL import Image
from reference import MAGENTA, pattern
from support import BUILD, call

pytestmark = pytest.mark.pixels


def shader(body, before=""):
    """The body has the element as x, and leaves the grey level there."""
    return f"{before}\nvec4 shade(ivec2 at) {{ float x = value(at).r; {body}; return vec4(vec3(x / 255.0), 1); }}"


def doubling(first, other, count):
    """Definitions of which each uses the one before it twice."""
    return "\n".join([first, *(other.format(n + 1, n) for n in range(count))])


ARRAY = pattern(11, 19)[..., 0]
INVERT = shader("x = 255.0 - x")
ENDLESS = shader("while (x >= 0.0) x = abs(sin(x)) + 1.0")
TOO_MUCH = {
    "long sum": (shader("x = x" + "+x" * 30000), "too large"),
    "macros": (shader("M40", doubling("#define M0 x += x;", "#define M{0} M{1} M{1}", 40)), "ran out of (time|memory)"),
    "calls": (
        shader(
            "x = f30(x)",
            doubling("#define F float\nF f0(F x) { return x; }", "F f{0}(F x) {{ return f{1}(f{1}(x)); }}", 30),
        ),
        "with each call written out",
    ),
    "reads": (shader("x += value(at + int(x)).r;" * 200), "with each call written out"),
    "table": (shader("x = a[at.x]", f"const float a[] = float[]{tuple(range(3000))};"), "with each call written out"),
    "array": (shader("float a[100000000]; a[at.x] = x; x = a[at.y]"), "hold 100000000 numbers, and the limit is 1024"),
    "global array": (shader("a[at.x].r = x; x = a[at.y].r", "vec4 a[257];"), "hold 1028 numbers"),
    "depth": (shader("if (x > 1.0) " * 100 + "x = 0.0"), "are 100 deep, and the limit is 48"),
    "barrier": (shader("barrier()"), "may not call barrier"),
    "shared": (shader("x = s", "shared float s;"), "or shared variable"),
}


def greys(painter, text):
    return painter.render_array(ARRAY, shader=text)[..., 0]


@pytest.mark.parametrize(("text", "words"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_what_would_overwhelm_a_compiler_is_refused(painter, text, words):
    with pytest.raises(Failure, match=words):
        greys(painter, text)


@pytest.mark.parametrize(
    "text",
    [ENDLESS, shader("x = start", "float f() { for (;;) {} return 1.0; }\nfloat start = f();")],
    ids=["while", "initialiser"],
)
def test_a_loop_that_never_ends_is_stopped(painter, text):
    with pytest.raises(Failure, match="the shader was stopped: its loops"):
        greys(painter, text)
    assert (greys(painter, INVERT) == ~ARRAY).all()


def test_loops_that_end_give_what_python_does(painter):
    """The longest take far more steps than a first attempt is given."""
    body = """int sum = 0, n = int(x);
        for (int i = 0; i < n; i++) {
            if (i % 3 == 1) continue;
            int j = 0;
            do { if (j > at.x) break; sum += i ^ j; } while (++j < 9);
        }
        x = float(sum % 251)"""

    def expected(n, column):
        return sum(i ^ j for i in range(n) if i % 3 != 1 for j in range(min(column + 1, 9))) % 251

    assert (greys(painter, shader(body)) == np.vectorize(expected)(ARRAY.astype(int), np.arange(19))).all()


def test_an_index_outside_an_array_takes_its_last_element(painter):
    body = "float a[3] = float[](10.0, 20.0, 30.0); a[at.y * 1000000] = x; x = a[at.x - 1]"
    expected = np.tile([30, 10, 20] + [30] * 16, (11, 1))
    expected[0, 1], expected[1:, 0], expected[1:, 3:] = ARRAY[0, 1], ARRAY[1:, 0], ARRAY[1:, 3:]
    assert (greys(painter, shader(body)) == expected).all()


@pytest.mark.vulkan
def test_in_a_users_command_buffer_an_endless_loop_is_magenta_and_explained(context, painter):
    with Canvas(context, painter) as canvas, Ring(context) as ring:
        ring.show(ARRAY, shader=ENDLESS)
        assert (canvas.paint(ring, 19, 11) == MAGENTA).all()
        assert canvas.info().problem.startswith(b"the shader was stopped")
        ring.show(ARRAY, shader=shader("for (int i = 0; i < 101; i++) x = 255.0 - x"))
        assert (canvas.paint(ring, 19, 11)[..., 0] == ~ARRAY).all() and not canvas.info().problem


@pytest.mark.host
@pytest.mark.parametrize("handling", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_the_compiler_leaves_nothing_behind_whatever_becomes_of_sigchld(painter, handling):
    def held():
        return open_files(), Path("/proc/thread-self/children").read_text()

    greys(painter, INVERT)
    before, was = held(), signal.signal(signal.SIGCHLD, handling)
    try:
        assert (greys(painter, f"{INVERT} // {handling}") == ~ARRAY).all()
        with pytest.raises(Failure, match="line 2: 'missing'"):
            greys(painter, shader(f"x = missing + {handling:d}"))
    finally:
        signal.signal(signal.SIGCHLD, was)
    assert held() == before


@pytest.mark.host
def test_the_compiler_is_found_beside_a_library_that_has_moved(tmp_path):
    for folder, names in [("bin", "tensorpane"), ("lib", "*tensorpane[.-][sg]*")]:
        (tmp_path / "a copy" / folder).mkdir(parents=True)
        for path in (BUILD / folder).glob(names):
            shutil.copy(path, tmp_path / "a copy" / folder, follow_symlinks=False)
    np.save(tmp_path / "a.npy", ARRAY)
    (tmp_path / "a.glsl").write_text(INVERT)
    command = ["a copy/bin/tensorpane", "render", "a.npy", "-o", "a.png", "--shader", "a.glsl"]
    call(*command, cwd=tmp_path)
    with Image.open(tmp_path / "a.png") as image:
        assert (np.asarray(image)[..., 0] == ~ARRAY).all()
    (compiler,) = tmp_path.glob("*/lib/tensorpane-glsl-*")
    compiler.unlink()
    with pytest.raises(AssertionError, match=f"{compiler.name}, beside the library, cannot be run"):
        call(*command, cwd=tmp_path)
