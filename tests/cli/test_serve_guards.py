"""--serve lets nobody else in, does nothing for a browser but draw, and refuses what is beyond its limits."""

import contextlib
import http.client
import os
import re
import socket
import time
from pathlib import Path

import numpy as np
import pytest
from reference import pattern
from serving import Served, View
from support import BUILD, call, eventually, run

pytestmark = pytest.mark.host

PICTURE = pattern(30, 50)
ROUTES = [("POST", "open"), ("GET", "patch"), ("POST", "input"), ("GET", "screenshot"), ("POST", "close")]
ROUTES += [("GET", "run")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    np.save((made := tmp_path_factory.mktemp("served")) / "a.npy", PICTURE)
    return made


@pytest.fixture(scope="module")
def server(folder):
    yield (started := Served("view", "a.npy", cwd=folder))
    started.stop()


@pytest.fixture
def view(server):
    """Whatever a test has tried, this view must still be as it was."""
    yield (opened := View(server, 50, 30, bare=True))
    opened.open(50, 30)
    opened.shows(PICTURE)
    opened.close()


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


def listening_addresses(port):
    lines = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    return [line[1].split(":")[0] for line in lines if line[3] == "0A" and line[1].endswith(f":{port:04X}")]


def test_it_listens_on_loopback_with_a_fresh_token_and_prints_the_ssh_line(server, serve):
    other = serve("watch", "--pid", os.getpid())
    port = other.address[1]
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?key=[0-9a-f]{32}", other.url) and other.token != server.token
    assert listening_addresses(port) == ["0100007F"]
    for name in ("cmdline", "environ"):
        assert other.token.encode() not in Path(f"/proc/{other.process.pid}/{name}").read_bytes()
    assert "port 0 takes any" in run("tensorpane", "watch", "--serve", "--port", port, status=1).stderr
    assert other.ask("GET", "", key=other.token).status == 200
    said = other.stop()
    assert f"ssh -N -L {port}:127.0.0.1:{port} " in said and socket.gethostname() in said
    assert "warning" not in said and other.token not in said
    again = serve("watch", "--pid", os.getpid(), "--port", port, "--host", "127.0.0.1")
    assert again.address[1] == port and again.ask("GET", "", key=other.token).status == 403


@pytest.mark.plain
def test_another_host_gets_a_warning():
    """In a network namespace of its own, which has no interface for anyone to come in by."""
    script = '"$0" watch --serve --host 0.0.0.0 --pid $$ --with-parent 2>&1 | head -n 3 & sleep 1'
    alone = ["unshare", "--net", *["--map-current-user"] * (os.getuid() != 0)]
    advice, warning, url = call(*alone, "sh", "-c", script, BUILD / "bin" / "tensorpane").splitlines()
    assert "tabs cannot steer a job" in advice
    assert "warning: the traffic is plain HTTP" in warning and url.startswith(f"http://{socket.gethostname()}:")


def test_failures_print_no_url(folder):
    assert not run("tensorpane", "view", folder / "none.npy", "--serve", status=1).stdout
    assert "for --serve" in run("tensorpane", "watch", "--port", 8000, status=2).stderr
    assert "1 to 65535" in run("tensorpane", "demo", "--serve", "--port", 65536, status=2).stderr


def test_every_request_needs_the_token(server, view):
    flipped = server.token[:-1] + "01"[server.token[-1] == "0"]
    for wrong in (None, "", flipped, server.token[:-1], server.token + "0"):
        headers, query = ({}, {}) if wrong is None else ({"X-Tensorpane-Key": wrong}, {"key": wrong})
        for method, path in [("GET", ""), ("GET", "a.npy"), ("OPTIONS", "input"), *ROUTES]:
            reply = server.ask(method, path, headers=headers, view="tab", number=view.number, **query)
            assert reply.status == 403 and server.token.encode() not in reply.body


def test_another_site_gets_nothing_even_with_the_token(server, view):
    """It can send what a form or an image would, or a preflight request for more."""
    origin = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Headers": "x-tensorpane-key"}
    for method, path in [*ROUTES, ("OPTIONS", "patch"), ("OPTIONS", "input")]:
        reply = server.ask(method, path, headers=origin, view="tab", number=view.number, key=server.token)
        assert reply.status == 403 and not any(name.lower().startswith("access-control") for name in reply.headers)


def test_the_page_is_whole_and_fetches_nothing_from_outside(server):
    page = server.ask("GET", "any/prefix/", headers={"Host": "proxy.test"}, key=server.token)
    assert page.status == 200 and page.body.startswith(b"<!doctype html>") and page.body.endswith(b"</script>\n")
    assert b"://" not in page.body and server.token.encode() not in page.body
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none';")


def test_a_browser_makes_it_read_write_and_end_nothing(server, view, folder):
    view.press("Q", 300, 256 + 83)
    for line, file in [("key 83 0", b"screenshot"), ("key 83.5 0", b"screenshot"), ("key 83 2", b"run")]:
        assert server.ask("POST", "input", line, view="tab").body.strip() == file
    for line in (
        "drop a.npy",
        "key 115 0",
        "key",
        "key 77 0 0",
        "move nan 1",
        "move 1e30 1",
        "down 1 1 3",
        "keys 77 0",
    ):
        reply = server.ask("POST", "input", f"leave\n{line}\nkey 77 0", view="tab")
        assert reply.status == 400 and reply.body.startswith(b"Line 2 "), line
    for path in ("a.npy", "../a.npy", "%2e%2e/%2e%2e/etc/passwd", "page.js"):
        assert server.ask("GET", path, view="tab").status == 404
    assert server.ask("PUT", "input", "x", view="tab").status == server.ask("GET", "close", view="tab").status == 405
    view.shows(PICTURE)
    assert os.listdir(folder) == ["a.npy"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"width": 0}, "1 to 8192 a side"),
        ({"height": 8193}, "1 to 8192 a side"),
        ({"width": 4097, "height": 4096}, "16777216 pixels"),
        ({"width": 2**32 - 1, "height": 2**32 - 1}, "1 to 8192 a side"),
        ({"width": 2**32 + 50}, "positive numbers"),
        ({"width": -1}, "positive numbers"),
        ({"height": "nan"}, "positive numbers"),
        ({"scale": ""}, "positive numbers"),
        ({"scale": 8.5}, "0.25 to 8"),
        ({"view": ""}, "1 to 32 bytes"),
        ({"view": "v" * 33}, "1 to 32 bytes"),
    ],
)
def test_a_view_beyond_the_limits_is_refused(server, changes, words):
    reply = server.ask("POST", "open", **{"view": "big", "width": 50, "height": 30, "scale": 1} | changes)
    assert reply.status == 400 and words in reply.body.decode()


@pytest.mark.parametrize("size", [(1, 1), (8192, 3), (2, 8192)])
def test_a_view_at_the_limits_is_drawn(server, size):
    view = View(server, *size, name="v" * 32)
    view.until(lambda got: bool(got.all()))
    view.close()


def test_a_request_beyond_the_limits_is_refused(server, view):
    head = {"X-Tensorpane-Key": server.token}
    assert server.ask("POST", "input", "\n" * 8192, view="tab").status == 204
    for length in (8193, 2**40):  # the body is never sent, so the head alone is refused
        assert server.ask("POST", "input", headers=head | {"Content-Length": length}, view="tab").status == 413
    with pytest.raises((ConnectionError, http.client.BadStatusLine)):
        server.ask("POST", "input", iter([b"\n" * 5000] * 2), view="tab")
    assert server.ask("POST", "input", headers=head | {"Cookie": "a=" + "b" * 8000}, view="tab").status == 204
    with contextlib.suppress(ConnectionError):
        assert server.ask("POST", "input", "key 49 0", head | {"X-More": "b" * 33000}, view="tab").status == 431
    with socket.create_connection(server.address, 5) as connection:
        connection.sendall(bytes(range(256)) + b"\r\n\r\n")
        assert connection.recv(12) in (b"", b"HTTP/1.1 400")


def test_tabs_and_connections_have_limits_and_idle_ones_give_way(server):
    def open_extra():
        return server.ask("POST", "open", view="extra", width=50, height=30, scale=1)

    views = [View(server, 50, 30, name=f"tab{i}", bare=True) for i in range(16)]
    assert (refusal := open_extra()).status == 503 and b"16 tabs" in refusal.body
    with contextlib.ExitStack() as stack:
        time.sleep(0.2)  # the server has closed the connections so far
        idle = [stack.enter_context(socket.create_connection(server.address, 20)) for _ in range(128)]
        extra = stack.enter_context(socket.create_connection(server.address, 3))
        assert is_closed(extra)
        idle[0].sendall(b"GET / HT")
        assert all(is_closed(connection) for connection in idle)
    eventually(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) < 64)
    assert open_extra().status == 200
    assert views[0].fetch().status == 409
    views[1].shows(PICTURE)
    for name in ["extra", *(view.name for view in views)]:
        server.ask("POST", "close", view=name)
