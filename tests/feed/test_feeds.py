"""Feeds, with the job in this process or in a child, and watchers in others."""

import concurrent.futures
import itertools
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from binding import Failure, Feed, Mirror, Publisher, feed_addresses, lib
from feeds import count_fds, listed, saved
from PIL import Image
from reading import read
from reference import assert_picture, pattern
from support import CUDA, ROOT, VALIDATION_MESSAGE, eventually, finish, run, start
from window import GROUND, HEADER, MOVE, TOOLBAR

pytestmark = [pytest.mark.usefixtures("runtime"), pytest.mark.part("all")]


@pytest.fixture
def job():
    """Starts a process that publishes pattern(seed) under a name, and again for each seed that it is sent."""

    def launch(name, seed, **env):
        script = (
            "import itertools, sys; from binding import Publisher; from reference import pattern; job = Publisher()\n"
            "for seed in itertools.chain(sys.argv[2:], sys.stdin):\n"
            "    job.publish(sys.argv[1].encode(), pattern(360, 640, seed=int(seed))); print(flush=True)"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        jobs.append(
            subprocess.Popen(
                [sys.executable, "-c", script, name, str(seed)],
                cwd=ROOT / "tests/support",
                env=os.environ | env,
                **pipes,
            )
        )
        assert jobs[-1].stdout.readline() == "\n"
        return jobs[-1]

    jobs = []
    yield launch
    for process in jobs:
        process.kill()
        process.communicate()


def test_a_late_watcher_gets_the_last_frame_pixel_for_pixel(publisher):
    maps = np.random.default_rng(0).normal(size=(5, 33, 47)).astype("f2")
    for turn in range(20):
        publisher.publish(
            b"rgb", rgb := pattern(101 + turn % 3, 203, seed=turn).transpose(2, 0, 1), cuda=CUDA and turn % 4 > 0
        )
    publisher.publish(b"maps", maps, cmap="magma", per_tile=True, origin="lower")
    assert (saved("rgb")[..., :3] == rgb.transpose(1, 2, 0)).all()
    assert_picture(saved("maps"), maps, cmap="magma", per_tile=True, origin="lower")
    assert "no such feed" in run("tensorpane", "watch", "other", "-o", "x.png", status=1).stderr


@pytest.mark.host
def test_names_are_only_text_and_ranks_are_told_apart(job, publisher, runtime):
    jobs = {rank: job("ranked", rank, RANK=str(rank)) for rank in (2, 0, 1)}
    publisher.publish(b"../../x \x1b[2J\n", pattern(2, 2))
    assert [row[:2] for row in listed("ranked", pid=0)] == [(jobs[rank].pid, str(rank)) for rank in range(3)]
    assert listed()[0].name == r"../../x \x1b[2J\x0a"
    assert (saved("ranked", "--rank", 1, pid=0)[..., :3] == pattern(360, 640, seed=1)).all()
    assert (saved("ranked", pid=0)[..., :3] == pattern(360, 640, seed=0)).all()
    assert runtime.stat().st_mode & 0o777 == 0o700
    assert all(re.fullmatch(r"[0-9a-f-]+\.feed", name) for name in os.listdir(runtime))
    for name, words in [(b"", "1 to 127"), (b"x" * 128, "1 to 127")]:
        with pytest.raises(Failure, match=words):
            publisher.publish(name, pattern(2, 2))

    jobs[0].kill()
    jobs[0].wait()
    jobs[1].send_signal(signal.SIGSTOP)
    done = run("tensorpane", "watch", "--list", "ranked")
    assert done.stdout.count("ranked") == 1 and f"process {jobs[1].pid} is left out" in done.stderr
    assert len(os.listdir(runtime)) == 3


@pytest.mark.host
@pytest.mark.parametrize(
    ("spoil", "words"), [(lambda d: d.mkdir(0o755), "mode 0700"), (lambda d: d.symlink_to("."), "opened")]
)
def test_a_directory_that_others_can_enter_is_passed_over(runtime, spoil, words):
    spoil(runtime)
    with Publisher() as publisher:
        publisher.publish(b"x", pattern(2, 2))
        done = run("tensorpane", "watch", "--list", "--pid", os.getpid())
        assert words in done.stderr and "[2, 2, 3]" in done.stdout and not list(runtime.glob("*.feed"))


@pytest.mark.threads
@pytest.mark.host
@pytest.mark.parametrize(
    "harm",
    [
        lambda d: shutil.rmtree(d.parent),
        shutil.rmtree,
        lambda d: [path.unlink() for path in d.iterdir()],
        lambda d: [path.chmod(0o500) for path in (d, d.parent)],
    ],
    ids=["logout", "folder", "socket", "read-only"],
)
def test_the_feeds_come_back_when_their_folder_goes(publisher, runtime, offscreen, harm):
    publisher.publish(b"old", codes := pattern(5, 7))
    view = offscreen(7, 5)
    view.watch(os.getpid(), b"old")
    view.shows(codes)
    harm(runtime)
    publisher.publish(b"new", codes)
    publisher.publish(b"old", codes := pattern(5, 7, seed=1))
    time.sleep(2)
    assert [row.name for row in listed()] == ["new", "old"]
    view.shows(codes)
    for path in (runtime.parent, runtime):
        if path.exists():
            path.chmod(0o700)


@pytest.mark.host
def test_a_job_with_no_runtime_folder_is_found_from_a_login(job):
    batch = job("x", 1, XDG_RUNTIME_DIR="")
    assert [row.name for row in listed(pid=batch.pid)] == ["x"]
    batch.communicate("")


def test_saving_waits_for_a_fresh_frame_and_says_when_none_comes(publisher):
    publisher.publish(b"x", pattern(5, 7))
    command = "tensorpane", "watch", "--pid", os.getpid(), "-o", "out.png"
    for fresh in (True, False):
        watcher = start(*command)
        eventually(lambda: publisher.wanted(b"x"))
        if fresh:
            publisher.publish(b"x", pattern(5, 7, seed=1))
        assert ("no new frame came in two seconds" in finish(watcher).stderr) != fresh
        with Image.open("out.png") as image:
            assert (np.asarray(image)[..., :3] == pattern(5, 7, seed=1)).all()


def test_thousands_of_feeds_take_few_descriptors_and_each_can_be_found(publisher, offscreen):
    def colour(number):
        return np.full((3, 5, 3), (number % 256, number // 256, 7), "u1")

    publisher.publish(b"0", colour(0))
    fds = count_fds()
    for number in range(4096):
        publisher.publish(b"%d" % number, colour(number), cuda=CUDA and number < 300, layout="hwc")
    assert count_fds() <= fds + 32 * CUDA
    publisher.publish(b"one more", colour(0))  # "0" was published twice, so "1" makes way
    names = {row.name for row in listed()}
    assert len(names) == 4096 and {"0", "one more"} <= names and "1" not in names
    view = offscreen(5, 3)
    view.watch(os.getpid(), b"4000")
    view.until(lambda pixels: bool((pixels == colour(4000)).all()))
    publisher.close()
    for number in range(4096):
        publisher.plot(b"%d" % number, 1.0, cuda=False)
    with pytest.raises(Failure, match="at most 4096 feeds"):
        publisher.publish(b"one more", colour(0))
    publisher.close(b"17")
    publisher.publish(b"one more", colour(0))
    publisher.close()
    assert listed() == []


@pytest.mark.host
@pytest.mark.threads
def test_panes_keep_the_order_of_their_first_publish_and_go_when_closed(publisher, offscreen):
    def show(name, level):
        publisher.publish(name, np.full((20, 20, 3), level, "u1"))

    def has(*levels):
        def matches(pixels):
            assert [level for level, _ in itertools.groupby(pixels[10, :, 0]) if level != GROUND[0]] == list(levels)

        view.until(matches)

    for name, level in [(b"z", 50), (b"a", 60), (b"m", 70)]:
        show(name, level)
    view = offscreen(400, 20)
    view.watch(os.getpid())
    has(50, 60, 70)
    publisher.close(b"z")
    publisher.close(b"never published")
    has(60, 70)
    show(b"b", 80)
    show(b"z", 90)
    has(60, 70, 80, 90)
    publisher.close()
    has()


@pytest.mark.host
def test_a_feed_that_found_no_pane_gets_one_that_comes_free(publisher, offscreen, capfd):
    for number in range(33):
        publisher.publish(b"%d" % number, np.full((5, 5, 3), 100 + number, "u1"))
    view = offscreen(320, 200)
    view.watch(os.getpid())
    view.until(lambda pixels: set(range(100, 132)) == set(np.unique(pixels)) - set(GROUND))
    publisher.close(b"0")
    view.until(lambda pixels: set(range(101, 133)) == set(np.unique(pixels)) - set(GROUND))


@pytest.mark.threads
def test_a_dropped_frame_is_counted_and_its_cause_is_in_the_pane(publisher, offscreen, capfd):
    view, banner = offscreen(600, 300, 0), np.s_[HEADER : HEADER + 17]
    view.watch(os.getpid())
    name = b"x%d\x1b" % time.monotonic_ns()  # a warning comes once in a process
    for size in range(3):
        publisher.drop(name, b"it has %d rows" % size)
    view.says("frame dropped: it has 2 rows", banner)
    assert capfd.readouterr().err == f"tensorpane: warning: {name[:-1].decode()}?: a frame was dropped: it has 0 rows\n"
    assert listed()[0].dropped == 3
    publisher.publish(name, pattern(5, 7))
    view.until(lambda pixels: "dropped" not in read(pixels[banner]))


@pytest.mark.threads
def test_a_capture_has_the_newest_frame_even_of_a_job_that_has_ended(publisher, offscreen):
    view = offscreen(7, 5)
    view.watch(os.getpid())
    publisher.publish(b"x", pattern(5, 7))
    view.shows(pattern(5, 7))
    for last in (10, 20):
        for seed in range(last - 9, last + 1):
            publisher.publish(b"x", pattern(5, 7, seed=seed))
            time.sleep(0.02)
        if last == 20:
            publisher.__exit__()
            time.sleep(0.5)
        assert (view.pixels() == pattern(5, 7, seed=last)).all()


@pytest.mark.host
@pytest.mark.parametrize("fps", [0.8, 5])
def test_a_frame_rate_caps_what_the_job_is_asked_for_and_what_input_redraws(publisher, offscreen, fps):
    view, asked = offscreen(7, 5, max_fps=fps), 0
    view.watch(os.getpid())
    with concurrent.futures.ThreadPoolExecutor() as pool:
        began = time.monotonic()
        images = pool.submit(lambda: [view.next_image() for _ in range(int(3 * fps) + 2)])
        while not images.done():
            view.send(MOVE, window_x=asked)
            if publisher.wanted(b"x"):
                publisher.publish(b"x", np.full((5, 7, 3), 100 + (asked := asked + 1), "u1"))
            time.sleep(0.01)
    allowed = (time.monotonic() - began) * fps + 2
    assert 2 <= asked <= allowed and len(images.result()) <= allowed
    assert images.result()[-1][0, 0, 0] >= 100 + asked - 1
    assert "from 0.2 to 1000" in run("tensorpane", "watch", "--fps", 0, status=2).stderr


@pytest.mark.plain
@pytest.mark.host
def test_idle_feeds_cost_next_to_nothing(publisher):
    """The publisher's threads wake twice a second, and what they do then does not grow with the number of feeds."""

    def others():
        return time.process_time() - time.thread_time(), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw

    for number in range(4096):
        publisher.publish(b"%d" % number, np.ones((2, 2), "u1"))
    time.sleep(1)
    before = others()
    time.sleep(3)
    seconds, wakeups = np.subtract(others(), before)
    assert seconds < 0.01 and wakeups < 20


@pytest.mark.threads
def test_wanted_follows_the_watcher(publisher):
    assert not publisher.wanted(b"x")
    assert listed()[0].contents == "none yet"
    watcher = start("test-watcher")
    eventually(lambda: publisher.wanted(b"x"))
    watcher.send_signal(signal.SIGSTOP)
    publisher.publish(b"x", np.ones((5, 7, 3), "u1"))
    time.sleep(0.2)
    assert not publisher.wanted(b"x")
    watcher.send_signal(signal.SIGCONT)
    eventually(lambda: publisher.wanted(b"x"))
    watcher.kill()
    assert watcher.communicate()[0] == "."
    eventually(lambda: not publisher.wanted(b"x"))


def usage():
    with open("/proc/self/statm") as file:
        return count_fds(), int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def harass(seed):
    """Stops or kills a watcher at 50 random moments. Returns how many frames its watchers checked."""
    rng, frames, watcher = random.Random(seed), 0, None
    for turn in range(50):
        if not watcher:
            watcher = start("test-watcher")
            frames += rng.random() < 0.7 and watcher.stdout.read(1) == "."
        time.sleep(rng.random() * 0.05)
        watcher.send_signal(signal.SIGSTOP)
        time.sleep(rng.random() * 0.05)
        if rng.random() < 0.7 and turn < 49:
            watcher.send_signal(signal.SIGCONT)
            continue
        watcher.kill()
        out, err = watcher.communicate()
        assert watcher.returncode == -signal.SIGKILL and not re.search(VALIDATION_MESSAGE, out + err), out + err
        frames, watcher = frames + out.count("."), None
    return frames


def test_watchers_stopped_and_killed_200_times_cost_the_job_nothing(publisher):
    frame = np.zeros((200, 300, 3), "u1")

    def publish(number):
        frame[:] = list(number.to_bytes(3, "little"))
        mirror.side.copy(mirror.memory, frame.ctypes.data, frame.nbytes)
        mirror.tensor.shape = (200 - number // 500 % 2 * 60, *frame.shape[1:])
        began = time.monotonic()
        publisher.publish_tensor(b"x", mirror.tensor)
        return time.monotonic() - began

    with Mirror(frame) as mirror, concurrent.futures.ThreadPoolExecutor(4) as pool:
        publish(number := 1)
        fds, memory = usage()
        lanes, longest = [pool.submit(harass, seed) for seed in range(4)], 0
        while not all(lane.done() for lane in lanes):
            longest = max(longest, publish(number := number + 1))
            time.sleep(0.001)
        mirror.fetch()  # the last frame has finished
        checked = sum(lane.result() for lane in lanes)
        assert tuple(saved()[0, 0, :3]) == tuple(number.to_bytes(3, "little"))
    print(f"{number} frames, {checked} checked; the longest took {longest:.3f} s; {usage()[0] - fds} more fds")
    assert checked > 50 and longest < 2
    eventually(lambda: usage()[0] <= fds and listed()[0].frames == 1)
    assert usage()[1] < memory + (1 << 30 if "asan" in str(lib) else 64 << 20)


@pytest.mark.threads
def test_a_dozen_feeds_share_a_window_with_one_that_is_wider_than_its_images(publisher, x_server):
    def shown():
        pixels = x_server.screenshot(window)
        return [bool((pixels == colour).all(-1).sum() > 1000) for colour in colours]

    colours = [(10 * i, 200, 77) for i in range(12)]
    for i, colour in enumerate(colours):
        publisher.publish(b"%d" % i, np.full((50, 70, 3), colour, "u1"), cuda=CUDA and i > 0)
    watcher = start("tensorpane", "watch", "--pid", os.getpid(), "--fps", 30, env=x_server.env)
    try:
        window = x_server.find("tensorpane")
        eventually(lambda: all(shown()))
        publisher.publish(b"0", np.zeros((2, 20000), "f4"))
        publisher.publish(b"1", np.full((50, 70, 3), last := (9, 9, 200), "u1"))
        colours[:2] = [(68, 1, 84), last]
        eventually(lambda: all(shown()))
        x_server.close(window)
        finish(watcher)
    finally:
        watcher.kill()


def test_the_window_picks_feeds_up_and_outlives_their_jobs(job, x_server):
    first = job("a", 1, RANK="0")
    watcher = start("tensorpane", "watch", "a", "b", env=x_server.env)
    window = x_server.find("^tensorpane watch$")
    x_server.xdotool("windowsize", window, 1288, TOOLBAR + 360 + 88)

    def shows(seed, left):
        eventually(
            lambda: assert_picture(
                x_server.screenshot(window)[TOOLBAR:][24:384, left : left + 640], pattern(360, 640, seed=seed)
            )
        )

    def header(left):
        return read(x_server.screenshot(window)[TOOLBAR:][:24, left : left + 640])

    shows(1, 324)
    second = job("b", 2)
    first.stdin.write("3\n")
    shows(3, 0)
    shows(2, 648)
    first.send_signal(signal.SIGSTOP)
    second.kill()
    eventually(lambda: "producer gone" in header(648))
    assert header(0).startswith("a rank 0 [360, 640, 3] u8")
    x_server.xdotool("mousemove", "--window", window, 648 + 9, TOOLBAR + 24 + 5)
    eventually(
        lambda: (
            "[5, 9, :] = {}, {}, {}".format(*pattern(360, 640, seed=2)[5, 9]) in read(x_server.screenshot(window)[-24:])
        )
    )
    shows(3, 0)
    job("b", 4)
    shows(4, 648)
    assert "gone" not in header(648)
    x_server.close(window)
    finish(watcher)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_keeps_nothing_and_breaks_nothing(publisher):
    publisher.publish(b"x", pattern(5, 7))
    with Mirror(pattern(2, 2), cuda=False) as mirror:
        if (child := os.fork()) == 0:
            links = [
                os.readlink(path) for fd in os.listdir("/proc/self/fd") if os.path.exists(path := f"/proc/self/fd/{fd}")
            ]
            with open("/proc/net/unix") as table:
                inodes = [line.split()[6] for line in table if "/proc/self/fd/" in line and f"/{os.getppid()}-" in line]
            kept = (
                not inodes or any(f"socket:[{inode}]" in links for inode in inodes) or "memfd:tensorpane" in str(links)
            )
            refused = lib.tp_publish(publisher, b"x", mirror.tensor, None, None) == -2
            lib.tp_publisher_destroy(publisher)
            os._exit(kept or not refused)
    assert os.waitpid(child, 0)[1] == 0
    assert (saved("x")[..., :3] == pattern(5, 7)).all()


@pytest.mark.host
def test_a_disabled_publisher_starts_nothing(runtime, monkeypatch):
    monkeypatch.setenv("TENSORPANE_DISABLE", "1")
    before = count_fds(), len(os.listdir("/proc/self/task"))
    with Publisher() as publisher:
        publisher.publish(b"x", pattern(5, 7))
        publisher.drop(b"x", b"no cause")
        publisher.close()
        assert not publisher.wanted(b"x") and not runtime.exists()
        assert (count_fds(), len(os.listdir("/proc/self/task"))) <= before


@pytest.mark.host
@pytest.mark.parametrize(("ending", "why"), [("close", b"has closed the feed"), ("__exit__", b"job has ended")])
def test_a_feed_says_why_it_has_no_next_frame(publisher, ending, why):
    publisher.publish(b"x", pattern(5, 7))
    with Feed(*feed_addresses(pid=os.getpid())) as feed:
        assert feed.next() == lib.TP_OK
        assert feed.next(20) == lib.TP_EMPTY and b"no newer frame before the timeout" in lib.tp_last_error()
        getattr(publisher, ending)()
        for _ in range(2):
            assert lib.tp_feed_skip(None) < 0  # an unrelated error
            assert feed.next() == lib.TP_CLOSED and why in lib.tp_last_error()
