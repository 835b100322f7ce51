"""What watchers may cost a job in memory, and that it comes back."""

import concurrent.futures
import contextlib
import os
import resource
import time

import numpy as np
import pytest
from binding import Failure, Mirror, Publisher
from feeds import listed, saved, shared_bytes
from support import CUDA, eventually, run
from window import HEADER
from wire import Watcher

MIB = 1 << 20


def frame(level, mib=1):
    return np.full((512 * mib, 512, 4), (level, level, level, 255), "u1")


def frames_held():
    """By the job's own count, which for host memory must be the kernel's too."""
    (feed,) = listed()
    assert CUDA or shared_bytes() // MIB == feed.frames == round(feed.mib)
    return feed.frames


def test_a_feed_that_nobody_watches_holds_one_frame(publisher):
    for level in range(20):
        publisher.publish(b"x", frame(level))
    assert frames_held() == 1
    publisher.close(b"x")
    eventually(lambda: shared_bytes() == 0)


@pytest.mark.threads
def test_seven_watchers_cost_four_frames_until_they_leave(publisher, runtime):
    def follow(pause):
        with Watcher(runtime) as watcher:
            for _ in range(30):
                watcher.ask()
                watcher.take()
                time.sleep(pause)

    publisher.publish(b"x", frame(0))
    with concurrent.futures.ThreadPoolExecutor(7) as pool, Mirror(frame(1)) as mirror:
        watchers, most = [pool.submit(follow, 0.007 * index) for index in range(7)], 0
        while not all(watcher.done() for watcher in watchers):
            publisher.publish_tensor(b"x", mirror.tensor)
            mirror.fetch()  # so that it is never ahead of its stream
            most = max(most, listed()[0].frames if CUDA else shared_bytes() // MIB)
        assert [watcher.result() for watcher in watchers] == [None] * 7 and 3 <= most <= 4
    time.sleep(5 if CUDA else 2)
    assert frames_held() == 1


@pytest.mark.threads
def test_a_stopped_watcher_costs_one_more_and_starves_nobody(publisher, runtime):
    with contextlib.ExitStack() as stack:
        live, *stopped = [stack.enter_context(Watcher(runtime)) for _ in range(7)]
        for index, watcher in enumerate(stopped):  # each keeps a frame of its own, and is offered another
            publisher.publish(b"x", frame(10 * index))
            watcher.ask()
            assert watcher.take() in (bytes([10 * index] * 3), b"CUDA")
            watcher.ask()
            publisher.publish(b"x", frame(10 * index + 1))
            time.sleep(0.1)
        for level in range(100, 130):
            publisher.publish(b"x", frame(level))
            live.ask()
            assert live.take() in (bytes([level] * 3), b"CUDA")
        time.sleep(2)
        eventually(lambda: frames_held() <= 4 + 6)
        assert stopped[0].take() is None
        stopped[0].ask()
        assert stopped[0].take() in (bytes([129] * 3), b"CUDA")


def test_with_no_room_for_a_second_frame_the_watcher_goes_without(runtime, monkeypatch, offscreen):
    monkeypatch.setenv("TENSORPANE_MEMORY", "0.9M")
    view = offscreen(900, 300, 0)
    view.watch(os.getpid())
    with Publisher() as publisher:
        publisher.publish(b"x", frame(1))
        view.says(
            "no room for another frame: 1 MiB more would pass the job's TENSORPANE_MEMORY", np.s_[HEADER : HEADER + 17]
        )
        for level in range(50):
            publisher.publish(b"x", frame(level))
        assert "no room" in run("tensorpane", "watch", "--pid", os.getpid(), "-o", "x.png", status=1).stderr
        assert frames_held() == 1 and listed()[0].dropped == 0
        publisher.publish(b"small", np.full((64, 64, 3), 77, "u1"))
        view.until(lambda pixels: bool((pixels == 77).all(-1).sum() > 4096))


def test_room_for_one_more_frame_is_enough_to_watch(runtime, monkeypatch, offscreen):
    monkeypatch.setenv("TENSORPANE_MEMORY", "1500kB")
    view = offscreen(64, 64)
    view.watch(os.getpid())
    with Publisher() as publisher:
        for level in range(40, 46):
            publisher.publish(b"x", frame(level))
            view.until(lambda pixels, level=level: bool((pixels == level).all()))
        assert frames_held() == 2


def test_fresh_names_stay_within_the_budget_and_the_oldest_say_what_became_of_them(runtime, monkeypatch, offscreen):
    monkeypatch.setenv("TENSORPANE_MEMORY", "4.5M")
    with Publisher() as publisher:
        for level in range(2):
            publisher.publish(b"in use", frame(level))
        for number in range(20):
            publisher.publish(b"%02d" % number, frame(number))
            assert shared_bytes() < 4.5 * MIB
        eventually(lambda: [row.name for row in listed() if row.frames] == ["17", "18", "19", "in use"])
        assert listed("00")[0].contents == "dropped"
        assert "has freed it" in run("tensorpane", "watch", "--pid", os.getpid(), "00", "-o", "x.png", status=1).stderr
        view = offscreen(900, 300, 0)
        view.watch(os.getpid(), b"00")
        view.says("the job has freed it, since newer feeds need its TENSORPANE_MEMORY", np.s_[HEADER : HEADER + 17])
        publisher.publish(b"00", frame(77))
        view.until(lambda pixels: bool((pixels == 77).all(-1).sum() > 4096))
        publisher.publish(b"larger than the budget", frame(5, 6))
        eventually(lambda: [row.name for row in listed() if row.frames] == ["00", "in use", "larger than the budget"])


def test_fresh_names_stay_within_it_while_they_are_watched(runtime, monkeypatch, offscreen):
    monkeypatch.setenv("TENSORPANE_MEMORY", "4.5M")
    view = offscreen(256, 256)
    view.watch(os.getpid())
    with Publisher() as publisher:
        for level in range(100, 112):
            publisher.publish(b"%d" % level, frame(level))
            view.until(lambda pixels, level=level: bool((pixels == level).all(-1).any()))
        eventually(lambda: sum(row.mib for row in listed()) < 9 and shared_bytes() < 9 * MIB)


@pytest.mark.host
def test_the_oldest_feeds_are_closed_once_hundreds_are_empty(runtime, monkeypatch):
    monkeypatch.setenv("TENSORPANE_MEMORY", "1kB")
    with Publisher() as publisher:
        for number in range(300):
            publisher.publish(b"%03d" % number, np.zeros((32, 32), "f4"))
        assert [row.name for row in listed()] == [f"{number:03d}" for number in range(300 - 257, 300)]


@pytest.mark.host
def test_a_budget_that_is_no_size_is_named_and_the_job_goes_on(runtime, monkeypatch, capfd):
    monkeypatch.setenv("TENSORPANE_MEMORY", "plenty")
    with Publisher() as publisher:
        publisher.publish(b"x", frame(9))
        assert saved()[0, 0, 0] == 9
    assert 'TENSORPANE_MEMORY is "plenty"; it must be a size' in capfd.readouterr().err


def test_changing_shapes_settle_on_one_frame_which_shrinks_with_them(publisher):
    rng = np.random.default_rng(0)
    for _ in range(200):
        publisher.publish(b"x", np.ones(rng.integers(900, 2000, 2), "f4"))
    eventually(lambda: listed()[0].mib < 24 and shared_bytes() < 16 * MIB)
    for _ in range(25):
        publisher.publish(b"x", np.ones((100, 100), "f4"))
        time.sleep(0.1)
    eventually(lambda: listed()[0].mib < 0.2 and shared_bytes() < MIB)


@pytest.mark.host
def test_a_picture_beyond_the_limit_is_refused_and_the_last_stays(publisher):
    publisher.publish(b"x", frame(9))
    with Mirror(np.zeros((1, 1, 4), "f4")) as mirror:
        mirror.tensor.shape, mirror.tensor.strides = (65536, 65536), (0, 0)
        with pytest.raises(Failure, match="the limit is 4095 MiB"):
            publisher.publish_tensor(b"x", mirror.tensor)
    assert saved()[0, 0, 0] == 9


@pytest.mark.host
def test_a_picture_that_finds_no_memory_fails_only_if_no_watcher_can_be_why(publisher, runtime):
    publisher.publish(b"x", frame(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64 * MIB, limits[1]))  # which bounds the shared memory
    try:
        with pytest.raises(Failure, match="shared memory could not be had"):
            publisher.publish(b"x", frame(2, 70))
        with Watcher(runtime) as watcher:
            watcher.ask()
            assert watcher.take() == bytes([1] * 3)
            publisher.publish(b"x", frame(2, 70))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with Watcher(runtime) as watcher:
        watcher.ask()
        assert listed()[0].dropped == 1 and watcher.take() == bytes([1] * 3)


@pytest.mark.host
def test_the_oldest_empty_feed_is_not_closed_while_it_looks_for_memory(runtime, monkeypatch):
    monkeypatch.setenv("TENSORPANE_MEMORY", "1MB")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Publisher() as publisher:
        for number in range(300):
            publisher.publish(b"%03d" % number, np.zeros((32, 32), "f4"))
        assert listed("000")[0].contents == "dropped"
        resource.setrlimit(resource.RLIMIT_FSIZE, (64 * MIB, limits[1]))
        try:
            with pytest.raises(Failure, match="shared memory could not be had"):
                publisher.publish(b"000", frame(2, 70))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [row.name for row in listed()] == [f"{number:03d}" for number in (0, *range(300 - 256, 300))]


def test_watchers_that_all_wait_for_a_fresh_frame_get_one(publisher, runtime):
    with contextlib.ExitStack() as stack:
        watchers = [stack.enter_context(Watcher(runtime)) for _ in range(3)]
        for level, watcher in enumerate(watchers):
            publisher.publish(b"x", frame(level))
            watcher.ask()
            assert watcher.take()
        for watcher in watchers:
            watcher.number = 2**64 - 1  # as after tp_feed_skip
            watcher.ask()
        eventually(lambda: publisher.wanted(b"x"))
        time.sleep(0.1)
        publisher.publish(b"x", frame(9))
        assert all(watcher.take() in (bytes([9] * 3), b"CUDA") for watcher in watchers)
