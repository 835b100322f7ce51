"""pip installs the package into a clean environment, outside the checkout."""

import functools
import sys
import zipfile

import pytest
import support
from support import ROOT


@pytest.mark.host
def test_a_wheel_built_from_a_git_url_works_with_the_systems_libraries(tmp_path):
    call = functools.partial(support.call, cwd=tmp_path, PYTHONPATH=None, CUDAARCHS="75-virtual")  # for a shorter build

    call(sys.executable, "-m", "venv", "clean")
    call("clean/bin/pip", "wheel", "--quiet", f"git+file://{ROOT}")
    (wheel,) = tmp_path.glob("tensorpane-*-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        carried = {name.removeprefix("tensorpane/") for name in archive.namelist()}
    assert {"py.typed", "licenses/fonts-dejavu-core.txt"} <= carried
    assert not any(name.startswith(("libglfw", "libpng", "libfreetype")) for name in carried)
    call("clean/bin/pip", "install", "--quiet", wheel)
    assert call("clean/bin/tensorpane", "--version").startswith("tensorpane ")
    script = "import tensorpane as tp; picture = tp.render(b'az', cmap='gray')\n"
    script += "white = tp.render(b'a', shader='vec4 shade(ivec2 at) { return vec4(1); }')\n"
    script += "assert white.__array_interface__['data'].hex() == 'ffffffff'\n"
    script += "print(picture.__array_interface__['data'].hex(), open('/proc/self/maps').read())"
    printed = call("clean/bin/python", "-c", script)
    assert printed.startswith("000000ffffffffff") and "site-packages/tensorpane/libtensorpane.so" in printed
