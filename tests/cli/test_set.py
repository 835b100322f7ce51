"""`tensorpane set`, the controls in `watch --list`, and what a job makes of a watcher that lies."""

import contextlib
import math
import os
import socket
import struct

import pytest
import wire
from binding import Failure, Publisher, Struct, check, lib
from machines import Machine, through
from serving import View
from steering import INTEGER, SIZE, TRACK, Job, listed, row, row_text
from support import eventually, run

pytestmark = pytest.mark.host


def declare(job):
    return [
        job.slider("size", -1, 0.2, 0.05),
        job.slider("a/count", 1, 9, 2, INTEGER),
        job.checkbox("grid"),
        job.choice("mode", ["rgb", "deep \x1b[31m end"]),
        job.button("reset"),
    ]


@pytest.mark.parametrize("is_far", [False, True])
def test_list_and_set(runtime, tmp_path, is_far):
    machine = Machine(tmp_path, "node")
    where = through(machine.via()) if is_far else ()
    with machine.publisher() if is_far else Publisher() as publisher:
        declare(job := Job(publisher))
        for arguments in [
            ("size", "-0.125"),
            ("a/count", "9"),
            ("grid", "on"),
            ("mode", "deep \x1b[31m end"),
            ["reset"],
        ]:
            run("tensorpane", "set", *arguments, *where)
        assert declare(job) == [-0.125, 9, True, "deep \x1b[31m end", True] and not job.button("reset")
        printed = run("tensorpane", "watch", "--list", *where).stdout
    assert "slider    size = -0.125 (-1 to 0.2)\n" in printed and "button    reset\n" in printed
    assert "grid = true (true or false)" in printed and "\x1b" not in printed and ("node" in printed) == is_far


def test_a_refusal_gives_the_choices(publisher):
    before = declare(job := Job(publisher))
    for arguments, words in [
        (("size", "0.3"), 'takes -1 to 0.2, and not "0.3"'),
        (("size", "nan"), "takes -1 to 0.2"),
        (("size", "0.1x"), "takes -1 to 0.2"),
        (("size",), "give a value"),
        (("a/count", "2.5"), "whole numbers from 1 to 9"),
        (("grid", "2"), "true or false"),
        (("mode", "RGB"), "takes rgb, deep"),
        (("reset", "1"), "takes no value"),
        (("sise", "1"), "there are size, grid, mode, reset, a/count"),
        (("size", "0", "--pid", "1"), "no job that matches has any"),
    ]:
        said = run("tensorpane", "set", *arguments, status=1).stderr
        assert words in said and "\x1b" not in said
    assert "needs a control's name" in run("tensorpane", "set", status=2).stderr
    assert declare(job) == before and not job.wait(0)
    assert listed(names=["a/", None]) == [("a/count", "slider", "2", "whole numbers from 1 to 9")]


def test_it_sets_every_rank_of_one_run_and_never_two_runs(runtime, monkeypatch):
    def start(rank):
        monkeypatch.setenv("RANK", rank)
        return Publisher()

    with start("0") as first, start("1") as second:
        jobs = Job(first), Job(second)

        def rates():
            return [job.slider("rate", 0, 1 + jobs.index(job), 0) for job in jobs]

        rates()
        check(lib.tp_control_set(None, "rate", "0.5"))
        with pytest.raises(Failure, match="takes 0 to 1,"):
            check(lib.tp_control_set(None, "rate", "1.5"))
        assert rates() == [0.5, 0.5] and len(listed()) == 2
        with start("0") as third:
            Job(third).slider("rate", 0, 1, 0)
            assert "several jobs have" in run("tensorpane", "set", "rate", "1", status=1).stderr
            check(lib.tp_control_set(Struct("tp_feed_filter", lib.TP_FILTER_RANK, rank=1), "rate", "2"))
        assert rates() == [0.5, 2]


def test_the_job_checks_each_change_itself(publisher, runtime):
    job = Job(publisher)
    before, camera = declare(job), job.camera("view")
    job.events("view")
    lies = [{"id": 1, "value": value} for value in (0.21, math.nan)] + [{"id": 2, "value": 1.5}, {"id": 3, "value": 2}]
    lies += [{"id": 4, "value": 1}, {"id": 0}, {"id": 8}, {"id": 6, "size": (0, 5)}, {"id": 6, "size": (5, 2**31)}]
    lies += [{"id": 6, "size": (5, 5), "flags": 1, "pose": pose} for pose in ([1] * 6, [math.inf, 0, 0, 1, 1, 1])]
    lies += [{"id": 7, "event": 8, "pane": b"view"}, {"id": 7, "event": 5, "pane": b"other"}]
    lies += [{"id": 7, "event": 5, "pane": b"view/" + b"x" * 123}]
    with wire.connect(runtime) as peer:
        for serial, lie in enumerate([*lies, {"id": 1, "value": 0.05}], 1):
            peer.send(wire.encode(wire.CHANGE, wire.change(serial=serial, **lie)))
        peer.send(wire.encode(wire.LIST))
        while (received := wire.decode(peer.recv(16384)))[0] != wire.CONTROL:
            pass
    assert struct.unpack("<2Q", received[1][wire.STATE][-16:]) == (len(lies) + 1, len(lies))
    assert (
        not job.wait(0) and declare(job) == before and job.camera("view").c2w == camera.c2w and not job.events("view")
    )


@pytest.mark.parametrize("options", [(), ("--allow-input",)])
def test_a_server_beyond_loopback_is_view_only_unless_it_is_told(publisher, serve, options, tmp_path):
    """The kernel maps this address to loopback, and the server takes it for any other."""
    declare(job := Job(publisher))
    server = serve("watch", "--pid", os.getpid(), "--host", "::ffff:127.0.0.1", *options)
    tab = View(server, *SIZE)
    tab.until(lambda pixels: row_text(pixels, 0).startswith("size"))
    tab.send(*(f"{word} {TRACK[1]} {row(0)} 1" for word in ("down", "up")))
    assert job.wait(20000 if options else 300) == bool(options)
    eventually(lambda: declare(job)[0] == (0.2 if options else 0.05))
    assert ("--allow-input" in server.stop()) != bool(options)


def test_a_watcher_that_goes_leaves_nothing_held(publisher, runtime):
    (job := Job(publisher)).events("view")
    with wire.connect(runtime) as peer:
        peer.send(wire.encode(wire.CHANGE, wire.change(1, event=lib.TP_EVENT_BUTTON_DOWN, pane=b"view")))
        assert job.wait(20000) and len(job.events("view")) == 1
    assert job.wait(20000) and [each["type"] for each in job.events("view")] == [lib.TP_EVENT_BUTTON_UP]


def test_a_float_bound_is_taken_as_typed_and_one_name_for_two_kinds_is_refused(publisher):
    job, bounds = Job(publisher), struct.unpack("ff", struct.pack("ff", 0.1, 0.7))
    for text, bound in zip(("0.1", "0.7"), bounds, strict=True):
        job.slider("size", *bounds, 0.5)
        run("tensorpane", "set", "size", text)
        assert job.slider("size", *bounds, 0.5) == bound
    run("tensorpane", "set", "size", "0.70001", status=1)
    job.checkbox("size")
    assert "both a slider and a checkbox" in run("tensorpane", "set", "size", "0.5", status=1).stderr


def test_a_pid_passes_over_a_job_that_takes_no_more_connections(publisher, runtime, monkeypatch):
    (job := Job(publisher)).slider("size", 0, 1, 0)
    monkeypatch.chdir(runtime)  # its path is too long for a socket
    with contextlib.ExitStack() as opened:
        stopped, waiting = (opened.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)) for _ in "ab")
        stopped.bind("1-1.feed"), stopped.listen(0), waiting.connect("1-1.feed")
        assert "nothing was set" in run("tensorpane", "set", "size", "1", status=1).stderr
        assert not run("tensorpane", "set", "size", "0.5", "--pid", os.getpid()).stderr
    assert job.slider("size", 0, 1, 0) == 0.5
