"""What a watcher has when nobody looks at it, when its job ends, and when another job takes over."""

import os
import signal
import time

import numpy as np
import pytest
import runs
import wire
from binding import Feed, Publisher, feed_addresses, lib
from feeds import listed
from reading import read
from serving import View
from snapshots import arrays_of
from support import eventually
from window import HEADER


def flat(level):
    return np.full((20, 30, 3), level, "u1")


def plot_range(job, name, steps):
    for step in steps:
        job.plot(name, step / 2, step)


def curve(steps):
    return np.stack([steps, np.divide(steps, 2)], 1)


def header(view):
    return read(view.pixels()[:HEADER])


@pytest.mark.threads
def test_watchers_that_never_looked_have_each_curve_and_last_frame_under_its_own_name(offscreen, runtime):
    views = [offscreen(64, 64) for _ in range(2)]
    for view in views:
        view.watch(os.getpid())
    time.sleep(0.2)
    with Publisher() as job:  # it ends sooner than the watchers look for new jobs
        for level in range(3):
            for index in range(3):
                job.publish(b"frame %d" % index, flat(10 * index + level))
        plot_range(job, b"loss", range(50))
        plot_range(job, b"acc", range(100, 120))
    expected = {b"frame %d" % index: flat(10 * index + 2) for index in range(3)}
    for view in views:
        eventually(lambda view=view: len(held := arrays_of(view)) == 5 and all(each.size for each in held.values()))
        runs.assert_same(arrays_of(view), expected | {b"loss": curve(range(50)), b"acc": curve(range(100, 120))})


@pytest.mark.host
@pytest.mark.plain
def test_a_watcher_that_nobody_looks_at_asks_for_a_frame_every_ten_seconds(offscreen, publisher):
    offscreen(64, 64).watch(os.getpid())
    asked_at = []
    for _ in range(2):
        eventually(lambda: publisher.wanted(b"x"), seconds=30)
        asked_at.append(time.monotonic())
        publisher.publish(b"x", flat(1))
        time.sleep(0.1)
    assert 10 <= asked_at[1] - asked_at[0] < 13


@pytest.mark.host
def test_a_pane_says_how_old_its_frame_is_once_the_job_has_gone(offscreen, runtime):
    def age():
        return int(header(view).partition("producer gone, frame ")[2].partition(" s old")[0] or -1)

    view = offscreen(700, 200, 0)
    view.watch(os.getpid())
    with Publisher() as job:
        began = time.time()
        job.publish(b"x", flat(9))
        view.says("x", np.s_[:HEADER])
        assert "old" not in header(view)
    eventually(lambda: age() >= 2)
    assert time.time() - began >= 1 and abs(age() - (time.time() - began)) < 2


@pytest.mark.threads
def test_a_job_that_takes_over_a_curve_continues_it(offscreen, runtime):
    view, steps = offscreen(700, 200, 0), []
    view.watch(os.getpid())
    for run in (range(30), range(20, 45), range(45, 50)):  # the second goes back to a checkpoint
        with Publisher() as job:
            plot_range(job, b"loss", run)
            steps += run
            eventually(lambda steps=steps: np.array_equal(arrays_of(view).get(b"loss"), curve(steps)))
        view.says("producer gone", np.s_[:HEADER])
    with Publisher() as job:
        job.publish(b"loss", flat(9))
        eventually(lambda: np.array_equal(arrays_of(view)[b"loss"], flat(9)))


@pytest.mark.host
@pytest.mark.parametrize("wakes_in_time", [True, False])
def test_a_stopped_watcher_catches_up_or_says_that_points_are_missing(serve, runtime, wakes_in_time):
    server = serve("watch", "--pid", os.getpid())
    tab = View(server, 700, 200)
    with Publisher() as job:
        plot_range(job, b"loss", range(10))
        tab.until(lambda pixels: read(pixels[:HEADER]).startswith("loss"))
        server.process.send_signal(signal.SIGSTOP)
        plot_range(job, b"loss", range(10, 20000))  # more than its socket holds
        time.sleep(0.3)
        if wakes_in_time:
            server.process.send_signal(signal.SIGCONT)
        began = time.monotonic()
    assert wakes_in_time or time.monotonic() - began < 0.9
    server.process.send_signal(signal.SIGCONT)
    tab.until(lambda pixels: "producer gone" in read(pixels[:HEADER]))
    assert ("points missing" in read(tab.pixels[:HEADER])) != wakes_in_time
    arrays, (pane,) = runs.load(runs.download(tab))
    points = arrays["loss"]
    assert ("points are missing" in pane.get("problem", "")) != wakes_in_time
    assert np.array_equal(points, curve(range(len(points)))) and (len(points) == 20000) == wakes_in_time


@pytest.mark.host
def test_a_feed_that_was_not_read_in_time_says_how_many_points_it_lacks(runtime):
    with Publisher() as job:
        plot_range(job, b"loss", range(20000))
        feed = Feed(*feed_addresses(pid=os.getpid()))
    with feed:
        assert [feed.next(), feed.next()] == [lib.TP_OK, lib.TP_CLOSED]
        said = lib.tp_last_error().decode()
        assert f"its last {20000 - len(arrays_of(feed)[b''])} points are missing" in said


@pytest.mark.host
def test_points_come_unasked_and_a_watcher_that_returns_is_sent_only_those_that_it_lacks(publisher, runtime):
    plot_range(publisher, b"loss", range(10))
    with wire.Watcher(runtime) as watcher:
        watcher.socket.send(wire.encode(wire.REQUEST, *wire.request(delay=wire.NO_FRAME_WANTED, points=7)))
        assert np.frombuffer(watcher.receive()[1][wire.DATA])[::4].tolist() == [7, 8, 9]
        assert publisher.wanted(b"loss")
        plot_range(publisher, b"loss", [70])
        assert np.frombuffer(watcher.receive()[1][wire.DATA]).tolist() == [70, 35, 10, 0]
    assert listed()[0].contents == "a curve of 11 points"
