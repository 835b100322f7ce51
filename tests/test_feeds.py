"""Feeds, with the job in this process or in a child, and watchers in others."""

import concurrent.futures
import ctypes as c
import os
import random
import re
import signal
import socket
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from binding import Failure, Mirror, Publisher, lib
from PIL import Image
from reading import read
from reference import assert_picture, pattern
from support import CUDA, ROOT, VALIDATION_MESSAGE, eventually, finish, run, start

MAGIC, VERSION, SIZE = 0x64667074, 2, 488
HELLO, REQUEST, FRAME, REFUSAL = 1, 2, 3, 4


@pytest.fixture(autouse=True)
def runtime(tmp_path, monkeypatch):
    (tmp_path / ("long" * 30)).mkdir()  # longer than a socket's path may be
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / ("long" * 30)))
    monkeypatch.delenv("RANK", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / ("long" * 30) / "tensorpane"


@pytest.fixture
def publisher():
    with Publisher() as made:
        yield made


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
                [sys.executable, "-c", script, name, str(seed)], cwd=ROOT / "tests", env=os.environ | env, **pipes
            )
        )
        assert jobs[-1].stdout.readline() == "\n"
        return jobs[-1]

    jobs = []
    yield launch
    for process in jobs:
        process.kill()
        process.communicate()


def saved(*arguments):
    run("tensorpane", "watch", *arguments, "-o", "out.png")
    with Image.open("out.png") as image:
        return np.asarray(image)


def listed(*arguments):
    return [
        re.split(r" {1,}(?=\S)", line, maxsplit=2)
        for line in run("tensorpane", "watch", "--list", *arguments).stdout.splitlines()[1:]
    ]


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
    jobs = {rank: job("loss", rank, RANK=str(rank)) for rank in (2, 0, 1)}
    publisher.publish(b"../../x \x1b[2J\n", pattern(2, 2))
    assert [row[:2] for row in listed("loss")] == [[str(jobs[rank].pid), str(rank)] for rank in range(3)]
    assert listed("--pid", os.getpid())[0][2].split("CPU")[1].strip() == r"../../x \x1b[2J\x0a"
    assert (saved("loss", "--rank", 1)[..., :3] == pattern(360, 640, seed=1)).all()
    assert (saved("loss")[..., :3] == pattern(360, 640, seed=0)).all()
    assert runtime.stat().st_mode & 0o777 == 0o700
    assert all(re.fullmatch(r"[0-9a-f-]+\.feed", name) for name in os.listdir(runtime))
    for name, words in [(b"", "1 to 127"), (b"x" * 128, "1 to 127")]:
        with pytest.raises(Failure, match=words):
            publisher.publish(name, pattern(2, 2))

    jobs[0].kill()
    jobs[0].wait()
    jobs[1].send_signal(signal.SIGSTOP)
    done = run("tensorpane", "watch", "--list", "loss")
    assert done.stdout.count("loss") == 1 and f"process {jobs[1].pid} is left out" in done.stderr
    assert len(os.listdir(runtime)) == 3


@pytest.mark.host
def test_a_directory_that_others_can_enter_is_refused(runtime):
    runtime.mkdir(0o755)
    assert "mode 0700" in run("tensorpane", "watch", "--list", status=1).stderr
    runtime.rmdir()
    runtime.symlink_to(".")
    with pytest.raises(Failure, match="cannot be opened"):
        Publisher()


@pytest.mark.threads
def test_wanted_follows_the_watcher(publisher):
    assert not publisher.wanted(b"x")
    assert listed()[0][2].startswith("none yet")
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
        return len(os.listdir("/proc/self/fd")), int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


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
        mirror.tensor.shape[0] = 200 - number // 500 % 2 * 60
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
    # The ring has grown, to at most 16 slots. In shared memory each has an fd; NVIDIA's two drivers may keep one each.
    eventually(lambda: usage()[0] <= fds + 15 * (1 + CUDA))
    assert usage()[1] < memory + (1 << 30 if "asan" in str(lib) else 64 << 20)


@pytest.mark.threads
def test_a_dozen_feeds_share_a_window_which_survives_one_that_is_too_wide(publisher, x_server):
    def shown():
        pixels = x_server.screenshot(window)
        return [bool((pixels == colour).all(-1).sum() > 1000) for colour in colours]

    colours = [(10 * i, 200, 77) for i in range(12)]
    for i, colour in enumerate(colours):
        publisher.publish(b"%d" % i, np.full((50, 70, 3), colour, "u1"), cuda=CUDA and i > 0)
    watcher = start("tensorpane", "watch", env=x_server.env)
    try:
        window = x_server.find("tensorpane")
        eventually(lambda: all(shown()))
        publisher.publish(b"0", np.zeros((2, 20000), "f4"))  # NVIDIA allows that, and lavapipe does not
        publisher.publish(b"1", np.full((50, 70, 3), last := (9, 9, 200), "u1"))
        colours[:2] = [last]
        eventually(lambda: all(shown()))
        x_server.close(window)
        finish(watcher)
    finally:
        watcher.kill()


def test_the_window_picks_feeds_up_and_outlives_their_jobs(job, x_server):
    first = job("a", 1, RANK="0")
    watcher = start("tensorpane", "watch", "a", "b", env=x_server.env)
    window = x_server.find("^tensorpane watch$")
    x_server.xdotool("windowsize", window, 1288, 360 + 88)

    def shows(seed, left):
        eventually(
            lambda: assert_picture(x_server.screenshot(window)[24:384, left : left + 640], pattern(360, 640, seed=seed))
        )

    def header(left):
        return read(x_server.screenshot(window)[:24, left : left + 640])

    shows(1, 324)
    second = job("b", 2)
    first.stdin.write("3\n")
    shows(3, 0)
    shows(2, 648)
    first.send_signal(signal.SIGSTOP)
    second.kill()
    eventually(lambda: "producer gone" in header(648))
    assert header(0).startswith("a rank 0 [360, 640, 3] u8")
    x_server.xdotool("mousemove", "--window", window, 648 + 9, 24 + 5)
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


def message(kind, version=VERSION, text=b"", frame=b""):
    return struct.pack("<IIIi128s216s128x", MAGIC, version, kind, -1, text, frame)


def call(runtime):
    os.chdir(runtime)
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer.settimeout(10)
    peer.connect(*os.listdir())
    os.chdir(runtime.parent)
    assert struct.unpack_from("<III", peer.recv(1000)) == (MAGIC, VERSION, HELLO)
    return peer


@pytest.mark.host
@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ([b"GET /"], b"not of this protocol"),
        ([message(REQUEST, 1)], b"version 1"),
        ([message(REQUEST)[:-1]], b"size"),
        ([message(REQUEST) + b"x"], b"size"),
        ([message(HELLO)], b"one request"),
        ([message(REQUEST, frame=struct.pack("<Q156xI", 9, 16))], b"slot"),
        ([message(REQUEST, frame=struct.pack("<Q", 9))] * 2, b"one request"),
    ],
)
def test_a_malformed_message_drops_that_peer_alone(publisher, runtime, sent, words):
    publisher.publish(b"x", pattern(5, 7))
    with call(runtime) as good, call(runtime) as bad:
        for packet in sent:
            bad.send(packet)
        assert words in bad.recv(1000) and bad.recv(1000) == b""
        good.send(message(REQUEST))
        answer, fds, _, _ = socket.recv_fds(good, 1000, 1)
        assert struct.unpack_from("<III", answer) == (MAGIC, VERSION, FRAME) and len(answer) == SIZE
        assert os.pread(fds[0], 3, 0) == pattern(5, 7)[0, 0].tobytes()
        os.close(fds[0])


@pytest.mark.host
def test_seven_watchers_that_never_let_go_leave_the_job_a_slot(publisher, runtime):
    publisher.publish(b"x", pattern(5, 7))
    peers = [call(runtime) for _ in range(8)]
    for peer in peers[:7]:
        kept = bytes(216)
        for _ in range(2):
            publisher.publish(b"x", pattern(5, 7))
            peer.send(message(REQUEST, frame=kept))
            kept = peer.recv(1000)[144:360]
    peers[7].send(message(REQUEST))
    assert b"seven watchers" in peers[7].recv(1000)
    for seed in range(40):
        publisher.publish(b"x", pattern(5, 7, seed=seed))
    for peer in peers:
        peer.close()
    assert (saved()[..., :3] == pattern(5, 7, seed=39)).all()


@pytest.mark.host
def test_a_job_of_another_version_is_refused_in_words(runtime):
    runtime.mkdir(0o700)
    os.chdir(runtime)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("1-1.feed")
        listener.listen()
        process = start("tensorpane", "watch", "--list")
        with listener.accept()[0] as peer:
            peer.send(struct.pack("<II", MAGIC, 7))
            assert "version 7 of the feed protocol" in finish(process).stderr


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
            kept = not inodes or any(f"socket:[{inode}]" in links for inode in inodes)
            refused = lib.tp_publish(publisher, b"x", c.byref(mirror.tensor), None, None) == -2
            lib.tp_publisher_destroy(publisher)
            os._exit(kept or not refused)
    assert os.waitpid(child, 0)[1] == 0
    assert (saved("x")[..., :3] == pattern(5, 7)).all()
