"""The tutorials' programs and commands, taken from their pages, do what those pages say."""

import re
import signal
import subprocess
import urllib.request

import numpy as np
import pytest
from PIL import Image
from running import python
from support import BUILD, ROOT, call, environment, eventually, finish, run

pytestmark = pytest.mark.host


def save_programs(page, folder):
    """Returns the page's text."""
    text = (ROOT / "docs" / "start" / page).read_text()
    programs = re.findall(r"Save this as `(.*?)`.*?```\w+\n(.*?)```", text, re.S)
    assert len(programs) == len(re.findall(r"```(?:python|c)\n", text))
    for name, code in programs:
        (folder / name).write_text(code)
    return text


@pytest.mark.parametrize("name", ["first.py", "render.py"])
def test_a_python_program_prints_what_the_page_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = save_programs("python.md", tmp_path)
    assert f"prints `{finish(python(name)).stdout.strip()}`" in text


def test_the_python_job_is_watched_and_steered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = save_programs("python.md", tmp_path)
    job = python("job.py")
    try:
        assert urllib.request.urlopen(job.stdout.readline().strip()).status == 200
        eventually(lambda: "loss" in run("tensorpane", "watch", "--list", "--pid", job.pid).stdout)
        *commands, _window = re.findall(r"^tensorpane (.*?) +#", text, re.M)
        for command in commands:
            run("tensorpane", *command.split(), "--pid", job.pid)
        assert np.load("estimate.npy").shape == (256, 256)
    finally:
        job.terminate()
    finish(job, -signal.SIGTERM)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The C programs, built against an installed library by the page's own commands."""
    folder = tmp_path_factory.mktemp("tutorial")
    call("cmake", "--install", BUILD, "--prefix", folder)
    (found,) = folder.rglob("pkgconfig")
    for command in re.findall(r"^cc .*", save_programs("c.md", folder), re.M):
        call("sh", "-c", command, cwd=folder, PKG_CONFIG_PATH=found)
    return folder, {"LD_LIBRARY_PATH": found.parent}


def start(compiled, name, **env):
    folder, libraries = compiled
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([folder / name], env=environment(**libraries, **env), text=True, **pipes)


def test_the_c_readback_prints_what_the_page_says(compiled):
    printed = finish(start(compiled, "readback")).stdout.strip()
    assert f"prints `{printed}`" in (ROOT / "docs/start/c.md").read_text()


def test_the_c_ripple_is_published_with_no_display(compiled, tmp_path):
    job = start(compiled, "ripple")
    try:
        eventually(lambda: "ripple" in run("tensorpane", "watch", "--list", "--pid", job.pid).stdout)
        run("tensorpane", "watch", "ripple", "-o", tmp_path / "ripple.png", "--pid", job.pid)
        with Image.open(tmp_path / "ripple.png") as saved:
            assert saved.size == (640, 360)
    finally:
        job.terminate()
    finish(job, -signal.SIGTERM)


def test_the_c_ripple_has_a_window_until_q_is_pressed(compiled, x_server):
    job = start(compiled, "ripple", **x_server.env)
    try:
        window = x_server.find("^tensorpane$")
        eventually(lambda: bool(x_server.screenshot(window).std() > 40))
        x_server.press(window, "q")
        finish(job)
    finally:
        job.kill()
