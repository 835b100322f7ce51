"""Each end of a pipe, against a peer that these tests play, by the protocol or against it."""

import contextlib
import os
import pty
import random
import resource
import struct
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import wire
from feeds import listed
from PIL import Image
from reference import pattern
from support import eventually, finish, run, start
from wire import ACK, CLOSE, FRAME, GREETING, HELLO, HOST, JOBS, MESSAGE, OPEN, packet, piped, read_packet

pytestmark = pytest.mark.usefixtures("runtime")

NAME = b"1-1.feed".ljust(32, b"\0")
HELLO_RECORD = wire.JOB, struct.pack("<iIQ", 5, 0, 0)


class NearEnd(contextlib.AbstractContextManager):
    """Runs `tensorpane pipe`, and opens connection 1 to the job in that folder."""

    def __init__(self, runtime, **options):
        self.process = start("tensorpane", "pipe", stdin=subprocess.PIPE, text=False, **options)
        self.name = min(os.listdir(runtime)).encode().ljust(32, b"\0")
        self.unacknowledged = 0
        assert self.process.stdout.readline() == GREETING
        self.send(GREETING, packet(OPEN, self.name))

    def __exit__(self, *error):
        self.process.kill()
        if not self.process.stdout.closed:
            self.process.communicate()

    def send(self, *packets):
        os.write(self.process.stdin.fileno(), b"".join(packets))

    def message(self):
        while (received := read_packet(self.process.stdout))[0] != MESSAGE:
            pass
        self.unacknowledged += len(received[1])
        return wire.decode(received[1])

    def acknowledge(self):
        self.send(packet(ACK, struct.pack("<Q", self.unacknowledged)))
        self.unacknowledged = 0

    def finish(self):
        errors = self.process.communicate(timeout=20)[1].decode()
        return self.process.returncode, errors


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "i8"])
def test_every_bit_crosses(publisher, runtime, dtype):
    rng = np.random.default_rng(0)
    publisher.wanted(b"x")
    with NearEnd(runtime) as near:
        assert near.message()[0] == HELLO
        for after, (height, width) in enumerate([(301, 173), (5, 7), (173, 301)]):
            values = np.frombuffer(rng.bytes(height * width * np.dtype(dtype).itemsize), dtype).reshape(height, width)
            publisher.publish(b"x", values.copy())
            near.send(piped(wire.REQUEST, *wire.request(after=after, round=after + 1)))
            while (kind := near.message()[0]) == wire.CURRENT:
                pass
            assert kind == FRAME
            texels = b""
            while len(texels) < values.nbytes:
                kind, records = near.message()
                assert kind == wire.TEXELS, records
                texels += records[wire.DATA]
                near.acknowledge()
            assert texels[: values.nbytes] == values.tobytes()  # a packed frame has whole rows
        assert near.finish() == (0, "")


@pytest.mark.host
def test_a_job_that_reads_nothing_loses_its_own_connection_and_the_pipe_goes_on(runtime):
    with wire.Job(runtime) as job, NearEnd(runtime) as near:
        job.greet()
        assert near.message()[0] == HELLO
        near.send(*[piped(wire.LIST)] * 10000)
        kind, records = near.message()
        assert kind == wire.REFUSAL and b"thousands of messages unread" in records[wire.TEXT]
        assert near.finish() == (0, "")


@pytest.mark.host
def test_the_far_end_sends_little_that_is_not_acknowledged(publisher, runtime):
    publisher.publish(b"x", np.zeros((1000, 1000), "f4"))
    with NearEnd(runtime) as near:
        assert near.message()[0] == HELLO
        near.send(piped(wire.REQUEST, *wire.request()))
        assert near.message()[0] == FRAME
        sent = 0
        while (header := struct.unpack("<3I", near.process.stdout.read(12)))[0] != wire.PING or not sent:
            payload = near.process.stdout.read(header[2] + 1)[:-1]
            sent += len(wire.decode(payload)[1][wire.DATA]) if header[0] == MESSAGE else 0
        assert sent == 65536
    eventually(lambda: listed()[0].frames == 1)


@pytest.mark.host
@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "no packet"),
        (packet(CLOSE)[:-1] + b"x", "has no end"),
        (packet(8), "no packet"),
        (packet(HOST, b"x"), "does not send"),
        (piped(wire.LISTED), "does not send"),
        (packet(OPEN, b"../1-1.feed".ljust(32, b"\0"), 2), "names no job"),
        (packet(OPEN, NAME), "open already"),
        (packet(ACK, struct.pack("<Q", 1000)), "more than was sent"),
        (piped(wire.REQUEST, *wire.request()) + piped(wire.LEAVE, wire.request(feed=2)[0]), "another feed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_far_end_refuses_a_watcher_that_breaks_the_protocol(publisher, runtime, sent, words):
    publisher.publish(b"x", pattern(5, 7))
    with NearEnd(runtime) as near:
        assert near.message()[0] == HELLO
        near.send(sent)
        status, errors = near.finish()
        assert status == 1 and words in errors


@pytest.mark.host
def test_the_far_end_and_the_job_survive_sessions_that_are_shuffled_and_corrupted(publisher, runtime):
    for name in (b"x", b"y"):
        publisher.publish(name, pattern(50, 70))
    rng, statuses = random.Random(int(os.environ.get("TP_SEED", 0))), set()
    for _ in range(int(os.environ.get("TP_FUZZ_SESSIONS", 12))):
        with NearEnd(runtime) as near, contextlib.suppress(BrokenPipeError):
            assert near.message()[0] == HELLO
            (drain := threading.Thread(target=near.process.stdout.read)).start()
            for turn in range(60):
                target, asked = wire.request(
                    feed := rng.randrange(1, 4), lane=feed, after=rng.choice([0, 1, 2**64 - 1])
                )
                choices = [piped(wire.REQUEST, target, asked), piped(wire.LEAVE, target), piped(wire.LIST)] * 3
                choices += [packet(OPEN, near.name, turn + 2), packet(CLOSE, connection=rng.randrange(turn + 20))]
                sent = bytearray(rng.choice(choices))
                if rng.random() < 0.03:
                    sent[rng.randrange(len(sent))] = rng.randrange(256)
                with contextlib.suppress(BrokenPipeError):
                    near.send(sent)
                drain.join(0.001)
            near.process.stdin.close()
            drain.join()
            errors = near.process.stderr.read().decode()
            statuses.add(near.process.wait())
            near.process.stdout.close()
            near.process.stderr.close()
            assert errors.count("\n") == near.process.returncode, errors
    assert statuses == {0, 1}
    eventually(lambda: [row.frames for row in listed()] == [1, 1])


@pytest.mark.host
def test_the_far_end_refuses_a_terminal_and_another_version():
    terminal, line = pty.openpty()
    assert "is a terminal" in run("tensorpane", "pipe", stdin=line, status=1).stderr
    os.close(terminal)
    os.close(line)
    process = start("tensorpane", "pipe", stdin=subprocess.PIPE)
    assert (
        f"version 99 of the feed protocol, and this tensorpane version {wire.VERSION}"
        in (process.communicate("tensorpane pipe, protocol 99\n")[1])
    )


@contextlib.contextmanager
def frame_on_an_unknown_gpu(runtime, **options):
    """Plays a job that has answered the far end with such a frame."""
    with wire.Job(runtime) as job, NearEnd(runtime, **options) as near:
        job.greet()
        assert near.message()[0] == HELLO
        near.send(piped(wire.REQUEST, *wire.request()))
        job.receive(wire.REQUEST)
        job.send(FRAME, *wire.frame([5, 7], device=2))
        assert near.message()[0] == FRAME
        yield near, job


@pytest.mark.host
def test_a_frame_on_a_gpu_that_the_far_end_lacks_is_denied_and_given_back(runtime):
    with frame_on_an_unknown_gpu(runtime) as (near, job):
        kind, records = near.message()
        assert kind == wire.DENIED and b"UUID" in records[wire.TEXT], records
        assert job.receive(wire.REQUEST)[wire.ASKED][-16:-8] == b"\xff" * 8  # it keeps none, and wants none
        job.socket.send(wire.encode(wire.LISTED, version=1))
        kind, records = near.message()
        assert kind == wire.REFUSAL and b"version 1 of the feed protocol" in records[wire.TEXT]
        assert near.finish() == (0, "")


@pytest.mark.host
def test_the_far_end_goes_on_reading_while_a_driver_starts(runtime, tmp_path):
    os.mkfifo(manifest := tmp_path / "driver.json")  # Vulkan's loader blocks on it
    env = {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}
    with frame_on_an_unknown_gpu(runtime, env=env) as (near, job):
        job.send(wire.ENDED, wire.request()[0])
        job.send(wire.LISTED)
        job.socket.close()
        assert near.message()[0] == wire.LISTED
        with open(manifest, "w"):
            manifest.unlink()
        assert [near.message()[0], near.message()[0]] == [wire.DENIED, wire.ENDED]
        assert near.finish() == (0, "")


def save_from_far_end(answer, status, spare_bytes=None):
    """Runs `watch -o` against a far end with one feed, which answers a request with those bytes."""
    for name in ("up", "down"):
        os.mkfifo(name)
    via = "exec env -u LD_PRELOAD sh -c 'cat down & exec cat >up'"
    watcher = start("tensorpane", "watch", "--pid", 1, "--via", via, "-o", "out.png")
    feed = wire.request()[0], (wire.STATUS, bytes(48)), (wire.NAME, b"x")
    with open("up", "rb") as up, open("down", "wb", 0) as down:
        down.write(GREETING + packet(HOST, b"far") + packet(JOBS, NAME))
        assert up.readline() == GREETING
        connection = 0
        while received := read_packet(up):
            kind = wire.decode(received[1])[0] if received[0] == MESSAGE else None
            if received[0] == OPEN:
                down.write(piped(HELLO, HELLO_RECORD, connection=(connection := connection + 1)))
            elif kind == wire.LIST:
                down.write(piped(wire.FEED, *feed) + piped(wire.LISTED))
            elif kind == wire.REQUEST and wire.decode(received[1])[1][wire.ASKED][-12:-8] == bytes(4):
                if spare_bytes:
                    used = int(Path(f"/proc/{watcher.pid}/statm").read_text().split()[0]) * resource.getpagesize()
                    resource.prlimit(watcher.pid, resource.RLIMIT_AS, (used + spare_bytes,) * 2)
                down.write(answer)
    return finish(watcher, status).stderr


def frame(shape, **options):
    return piped(FRAME, *wire.frame(shape, round=wire.LAST_ROUND, **options), connection=2)


def texels_of(data, round=wire.LAST_ROUND):
    return piped(wire.TEXELS, wire.request(round=round)[0], (wire.DATA, data), connection=2)


@pytest.mark.host
def test_a_frame_may_replace_one_that_is_half_sent():
    texels = pattern(5, 7, 4).tobytes()
    answer = frame([64, 64]) + texels_of(bytes(99)) + frame([5, 7, 4], number=2, layout=2)
    answer += texels_of(texels[:33]) + texels_of(b"of another round", 9) + texels_of(texels[33:])
    assert save_from_far_end(answer, 0) == ""
    with Image.open("out.png") as image:
        assert np.asarray(image).tobytes() == texels


@pytest.mark.host
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"Broadcast message from root\n", "does another program write"),
        (frame([5, 7]) + texels_of(bytes(36)), "more texels"),
        (frame([5, 7], device=2), "another machine's GPU"),
        (frame([5, 1000001]), "malformed"),
        (frame([5, 7], options=[wire.option(b"gamma\x1b", wire.NUMBERS, b"")]), 'option "gamma?" is unknown'),
        (frame([5, 7], options=[wire.option(b"axes", 5, b"\xff" * 8)]), 'option "axes" is unknown'),  # a pointer
        (frame([5, 7], options=[wire.option(b"cmap", wire.CHOICE, b"\x0e")]), "cmap is 14"),
        (frame([5, 7], options=[wire.option(b"mean", wire.NUMBERS, b"\xff" * 4)]), "mean is not finite"),
        (frame([5, 7], options=[wire.layer(b"boxes", 12, 1, 3, 9)]), "boxes: the shape does not suit"),
        (frame([5, 7], flags=1 << 31), "unknown bits"),
        (frame([65536, 65536, 4], dtype=12, layout=2), "the limit is 4095 MiB"),
        (piped(HELLO, HELLO_RECORD, connection=2), "out of order"),
        (packet(JOBS, b"x" * 32), "names no job"),
        (packet(OPEN, NAME), "does not send"),
        (frame([5, 7]) + packet(CLOSE, connection=2), "the producer has gone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_near_end_refuses_a_far_end_that_breaks_the_protocol(answer, words):
    assert words in save_from_far_end(answer, 1) and not os.path.exists("out.png")


@pytest.mark.host
def test_the_near_end_says_when_it_has_no_room_for_a_frame():
    assert "no room for it on this machine" in save_from_far_end(frame([30000, 30000], dtype=12), 1, 1 << 30)
