"""Watching through a real ssh and sshd."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from feeds import listed
from machines import Machine, is_running, through
from reading import read
from reference import assert_picture, pattern
from sshd import Sshd
from support import eventually, finish, run, start
from window import HEADER, TOOLBAR

pytestmark = [pytest.mark.host, pytest.mark.plain, pytest.mark.usefixtures("runtime")]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("ssh"), "node2")


@pytest.fixture(scope="module")
def sshd(node):
    with Sshd(node) as server:
        yield server


def test_a_tilde_means_the_home_over_there(node, sshd):
    with node.publisher(SLURM_PROCID="6") as job:
        job.publish(b"x", pattern(5, 7))
        (row,) = listed("--via", sshd.via(), "--remote-command", "~/bin/tensorpane")
    assert (row.host, row.rank, row.name) == ("node2", "6", "x")


def test_each_mistake_gets_its_own_message(sshd):
    for arguments, words in [
        (["--via", sshd.via()], ["command not found", "--remote-command"]),
        (through(sshd.via(key="host")), ["Permission denied", "status 255"]),
        (through(sshd.via("-n")), ["ssh must not have -n"]),
    ]:
        errors = run("tensorpane", "watch", "--list", *arguments, status=1).stderr
        assert all(word in errors for word in words), errors


def test_a_window_outlives_its_ssh_and_leaves_no_process_behind(node, sshd, x_server):
    def shows(values):
        eventually(lambda: assert_picture(x_server.screenshot(window)[TOOLBAR:][HEADER : HEADER + 361], values))

    def pipes():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                found += [process.name] * (f"={node.folder}\0".encode() in (process / "environ").read_bytes())
        return found

    first, second = np.random.default_rng(0).normal(size=(2, 361, 641))
    with node.publisher(RANK="1") as job:
        job.publish(b"x", first)
        via = f"test ! -e unplugged && echo $$ >ssh.pid && exec {sshd.via('-C')}"
        watcher = start("tensorpane", "watch", "--pid", os.getpid(), *through(via), env=x_server.env)
        try:
            window = x_server.find("^tensorpane watch$")
            x_server.xdotool("windowsize", window, 641, TOOLBAR + 361 + 88)
            shows(first)
            assert read(x_server.screenshot(window)[TOOLBAR:][:HEADER]).startswith("x node2 rank 1 [361, 641] f64")
            Path("unplugged").touch()
            os.kill(int(Path("ssh.pid").read_text()), signal.SIGKILL)
            eventually(lambda: "link lost" in read(x_server.screenshot(window)[TOOLBAR:][:HEADER, -240:]))
            shows(first)
            job.publish(b"x", second)
            Path("unplugged").unlink()
            shows(second)
            assert len(pipes()) == 1
            x_server.close(window)
            finish(watcher)
        finally:
            watcher.kill()
        assert not is_running(Path("ssh.pid").read_text().strip())
        eventually(lambda: not pipes())
