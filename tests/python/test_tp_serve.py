"""tp.serve. tests/browser has it in a notebook."""

import contextlib
import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import tensorpane as tp
from running import PRELUDE, python
from serving import Site, View
from support import CUDA, eventually, finish

X = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), "u1")[:91, :173]


def is_listening(site):
    with socket.socket() as probe:
        return probe.connect_ex(site.address) == 0


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_script_is_served_until_it_ends(runtime, ending):
    script = f"""import torch; x = torch.tensor(x[:91, :173], device="{"cuda" if CUDA else "cpu"}")
print(tp.serve().url, flush=True); tp.imshow(x); input(); tp.imshow(~x)"""
    job = python("-c", PRELUDE + script)
    view = View(site := Site(job.stdout.readline().strip()), 173, 91, bare=True)
    view.shows(X)
    assert "microhttpd" not in Path(f"/proc/{job.pid}/maps").read_text()
    if ending == "exit":
        print(file=job.stdin, flush=True)
    else:
        job.kill()
    eventually(lambda: view.fetch().body == b"The job has ended.")
    assert (view.pixels == (~X if ending == "exit" else X)).all()
    with contextlib.suppress(ConnectionError):  # the server ends as its last tab leaves
        view.close()
    said = finish(job, 0 if ending == "exit" else -signal.SIGKILL).stderr
    assert "ssh -N -L" in said and "no display" not in said and "Warning" not in said and site.token not in said
    eventually(lambda: not is_listening(site), seconds=0 if ending == "exit" else 20)


@pytest.mark.host
def test_one_server_is_reused_until_it_is_closed(runtime):
    with tp.serve() as server:
        port = (site := Site(server.url)).address[1]
        assert tp.serve() is server and tp.serve(port) is server and server.url in repr(server)
        assert tp.serve(port, host="127.0.0.1") is server and tp.serve(host="localhost") is server
        with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(tp.Error, match="Address already in use"):
            tp.serve(other.getsockname()[1])
        assert site.ask("GET", "", key=site.token).status == 200
    assert not is_listening(site) and "not running" in repr(server) and server._repr_html_() is None
    server.close()
    with tp.serve(port) as again:
        assert isinstance(again, tp.Server) and Site(again.url).address == site.address and again.url != server.url


@pytest.mark.host
def test_wait_lasts_as_long_as_the_server(runtime):
    script = """import threading; server = tp.serve(); print(server.url, flush=True); tp.imshow(x[:91, :173])
threading.Thread(target=lambda: (input(), server.close()), daemon=True).start(); tp.wait(); print("done")"""
    job = python("-c", PRELUDE + script)
    view = View(Site(job.stdout.readline().strip()), 173, 91, bare=True)
    view.shows(X)
    view.close()
    assert job.poll() is None
    print(file=job.stdin, flush=True)
    assert finish(job).stdout == "done\n"


@pytest.mark.host
def test_a_forked_child_leaves_the_server_to_its_parent_and_is_shown_too(runtime):
    script = """server = tp.serve(); print(server.url, flush=True)
if not os.fork():
    server.close(); tp.publish(x[:91, :173]); input(); sys.exit()
os.wait(); print(repr(server))"""
    job = python("-W", "error::ResourceWarning", "-c", PRELUDE + script)
    view = View(site := Site(job.stdout.readline().strip()), 173, 91, bare=True)
    view.shows(X)
    view.close()
    print(file=job.stdin, flush=True)
    done = finish(job)
    assert site.url in done.stdout and "ResourceWarning" not in done.stderr


@pytest.mark.host
def test_nothing_listens_unless_asked(runtime):
    script = """tp.imshow(x)
print(open(f"/proc/self/task/{os.getpid()}/children").read().split(), flush=True); input()"""
    job = python("-c", PRELUDE + script)
    assert job.stdout.readline() == "[]\n"
    sockets = {os.readlink(fd) for fd in Path(f"/proc/{job.pid}/fd").iterdir()}
    assert not any(f"socket:[{line.split()[9]}]" in sockets for line in Path("/proc/net/tcp").read_text().splitlines())
    print(file=job.stdin, flush=True)
    assert f"`tensorpane watch --pid {job.pid} --serve`" in (said := finish(job).stderr) and "tp.serve()" in said
    disabled = python("-c", PRELUDE + "print(tp.serve(), repr(tp.serve().url))", TENSORPANE_DISABLE=1)
    assert finish(disabled).stdout == "<tensorpane.Server that is not running> ''\n"


@pytest.mark.host
@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"port": "80"}, TypeError, "expected an int"),
        ({"port": True}, TypeError, "expected an int"),
        ({"port": 65536}, ValueError, "1 to 65535"),
        ({"port": -1}, ValueError, "1 to 65535"),
        ({"host": 1}, TypeError, "expected a str"),
        ({"host": ""}, ValueError, "is empty"),
    ],
)
def test_wrong_arguments(arguments, error, words):
    with pytest.raises(error, match=words):
        tp.serve(**arguments)
