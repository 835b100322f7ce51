"""A job's pid, where the socket does not give it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from feeds import listed
from reference import pattern
from support import BUILD, call, environment, run

pytestmark = [pytest.mark.host, pytest.mark.plain]

CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc", *["--map-current-user"] * (os.getuid() != 0)]
AS_GVISOR = """
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    int result = (int)syscall(SYS_getsockopt, fd, level, name, value, size);
    if (level == SOL_SOCKET && name == SO_PEERCRED)
        ((struct ucred *)value)->pid = getpid();
    return result;
}
"""


def pids_in(printed):
    return [int(line.split()[0]) for line in printed.splitlines() if line.endswith(" ours")]


def test_a_kernel_that_gives_the_callers_own_pid(publisher):
    publisher.publish(b"ours", pattern(5, 7))
    Path("shim.c").write_text(AS_GVISOR)
    call("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "shim.c", "-o", shim := Path("shim.so").absolute())
    for chosen in [(), ("--pid", str(os.getpid())), ("--pid", str(os.getppid()), "--with-parent")]:
        assert pids_in(call(BUILD / "bin/tensorpane", "watch", "--list", *chosen, LD_PRELOAD=shim)) == [os.getpid()]


def test_a_watcher_in_a_container(publisher):
    publisher.publish(b"ours", pattern(5, 7))
    command = *CONTAINER, BUILD / "bin/tensorpane", "watch", "--list"
    assert pids_in(call(*command)) == pids_in(call(*command, "--pid", str(os.getpid()))) == [os.getpid()]


def test_a_job_in_a_container_has_either_pid(runtime):
    script = "import tensorpane as tp; tp.plot(1, 'ours'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment(PYTHONPATH=BUILD / "python")}
    with subprocess.Popen([*CONTAINER, sys.executable, "-c", script], **pipes) as container:
        container.stdout.readline()
        outside = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
        found = [[feed.pid for feed in listed(pid=pid)] for pid in (1, outside, container.pid)]
        family = run("tensorpane", "watch", "--list", "--pid", container.pid, "--with-parent").stdout
        container.communicate(b"\n")
    assert found == [[outside], [outside], []] and pids_in(family) == [outside]
