"""pip installs the package into a clean environment, outside the checkout."""

import subprocess
import sys
import zipfile

import pytest
from support import ROOT, environment


@pytest.mark.host
def test_a_wheel_built_from_a_git_url_works_by_itself(tmp_path):
    def call(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment(PYTHONPATH=None), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    call(sys.executable, "-m", "venv", "clean")
    call("clean/bin/pip", "wheel", "--quiet", f"git+file://{ROOT}")
    (wheel,) = tmp_path.glob("tensorpane-*-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        carried = {name.removeprefix("tensorpane/") for name in archive.namelist()}
    assert {"libglfw.so.3", "libpng16.so.16", "py.typed", "licenses/libglfw3.txt"} <= carried
    call("clean/bin/pip", "install", "--quiet", wheel)
    assert call("clean/bin/tensorpane", "--version").startswith("tensorpane ")
    script = "import tensorpane as tp; picture = tp.render(b'az', cmap='gray')\n"
    script += "print(picture.__array_interface__['data'].hex(), open('/proc/self/maps').read())"
    printed = call("clean/bin/python", "-c", script)
    assert printed.startswith("000000ffffffffff") and "site-packages/tensorpane/libglfw" in printed
