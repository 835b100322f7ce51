"""The wheel in dist/, on the oldest Python that it claims and the newest. scripts/wheel runs this."""

import re
import shutil
import tomllib
import zipfile

import pytest
from support import ROOT, call
from wayland import Sway

(WHEEL,) = ROOT.glob("dist/tensorpane-*-cp311-abi3-manylinux_2_28_x86_64.whl")
OLDEST = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"].removeprefix(">=")

OURS = """
import tensorpane as tp
assert tp.render(b"az", cmap="gray").__array_interface__["data"].hex() == "000000ffffffffff"
assert tp.render(b"a", shader="vec4 shade(ivec2 at) { return vec4(1); }").__array_interface__["data"].hex() == "f" * 8
viewer = tp.Viewer(size=(300, 200))
viewer.show(b"az", "text")
assert len(set(viewer.capture().__array_interface__["data"][: 4 * 300 * 24])) > 50
"""

NEIGHBOURS = """
import cv2, glfw, matplotlib.figure, PIL.Image, PIL.ImageFont
figure = matplotlib.figure.Figure((2, 1), dpi=50)
figure.text(0.1, 0.5, "text")
figure.savefig("figure.png")
assert PIL.Image.open("figure.png").convert("L").getextrema()[0] < 128
assert cv2.imread("figure.png").shape == (50, 100, 3)
assert PIL.ImageFont.load_default(20).getmask("text").getbbox()
assert glfw.init()
glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
assert glfw.create_window(50, 50, "theirs", None, None)
glfw.terminate()
"""

AFTERWARDS = """
assert viewer.poll()
viewer.close()
print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module", params=[f"python={OLDEST}", "python"], ids=["oldest", "newest"])
def bare(request, tmp_path_factory):
    """An environment's bin folder. With only that on the PATH, no compiler can be found."""
    folder = tmp_path_factory.mktemp("bare") / "env"
    call("micromamba", "create", "-yq", "-p", folder, "--override-channels", "-c", "conda-forge", request.param, "pip")
    call(folder / "bin" / "pip", "install", "--no-index", WHEEL, PATH=folder / "bin")
    yield folder / "bin"
    shutil.rmtree(folder)


def test_what_it_carries(tmp_path):
    with zipfile.ZipFile(WHEEL) as archive:
        archive.extractall(tmp_path)
    carried = [path.name for path in tmp_path.glob("tensorpane.libs/*")]
    assert all(re.search(r"-[0-9a-f]{8}\.so", name) for name in carried)
    assert {"libfreetype", "libglfw", "libpng16"} <= {name.split("-")[0] for name in carried}
    assert list(tmp_path.glob("tensorpane/licenses/glfw-*/LICENSE*")) and list(tmp_path.glob("*/licenses/LICENSE"))
    for program in ("libtensorpane.so.1", "tensorpane"):
        code = (tmp_path / "tensorpane" / program).read_bytes()
        assert not re.findall(rb"this build [^\0]*", code), "a part was left out"
        listed = ""
        for found in re.finditer(rb"\x50\xed\x55\xba\x01\x00\x10\x00(.{8})", code, re.S):  # each fatbin's header
            (tmp_path / "fatbin").write_bytes(code[found.start() : found.end() + int.from_bytes(found[1], "little")])
            listed += call(ROOT / "build/wheel/tools/bin/cuobjdump", "--list-elf", "--list-ptx", tmp_path / "fatbin")
        assert {"75", "80", "90", "100", "120"} == set(re.findall(r"sm_(\d+)\.cubin", listed)) and ".ptx" in listed


def test_it_works_alone(bare, x_server, tmp_path):
    call(bare / "python", "-c", OURS + AFTERWARDS, cwd=tmp_path, **x_server.env)
    script = "import tensorpane as tp, urllib.request as web\n"
    script += "assert b'<canvas' in web.build_opener(web.ProxyHandler({})).open(tp.serve().url).read()"
    call(bare / "python", "-c", script, cwd=tmp_path, XDG_RUNTIME_DIR=tmp_path)
    with Sway() as sway:
        report = call(bare / "tensorpane", "doctor", "--present", **sway.env)
    assert report.count("pixels right") == 3 and "1280x720" in report


@pytest.mark.parametrize("order", [[OURS, NEIGHBOURS], [NEIGHBOURS, OURS]], ids=["first", "last"])
def test_beside_packages_that_carry_the_same_libraries(bare, x_server, tmp_path, order):
    call(bare / "pip", "install", "--only-binary", ":all:", "pillow", "matplotlib", "opencv-python", "glfw")
    mapped = call(bare / "python", "-c", "".join(order) + AFTERWARDS, cwd=tmp_path, **x_server.env)
    for library, owner in [("glfw", "glfw/x11"), ("freetype", "pillow.libs"), ("png16", "opencv_python.libs")]:
        assert f"/tensorpane.libs/lib{library}-" in mapped and f"/{owner}/lib{library}" in mapped
