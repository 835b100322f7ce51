"""Peers that break the feed protocol, or speak another version of it."""

import concurrent.futures
import contextlib
import os
import socket
import struct
import time

import pytest
import wire
from binding import Publisher
from feeds import listed
from reference import pattern
from support import eventually, finish, start
from wire import FEED, HELLO, LEAVE, LIST, LISTED, NAME, REFUSAL, REQUEST, TEXT, Watcher, encode, request

pytestmark = [pytest.mark.quick, pytest.mark.host]


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ([b"GET /"], b"not of this protocol"),
        (
            [encode(LIST, version=1).ljust(488, b"\0")],
            b"version 1 of the feed protocol, and this tensorpane version 11",
        ),
        ([encode(LIST) + b"x"], b"length"),
        ([encode(99)], b"kind"),
        ([encode(LISTED)], b"only a job"),
        ([encode(LIST)[:16] + struct.pack("<Q", 2**40)], b"too long"),
        ([encode(LIST, (50, bytes(20000)))], b"packet is too long"),
        ([encode(REQUEST, request()[0])], b"missing"),
        ([encode(REQUEST, *request(), *request())], b"twice"),
        ([encode(LIST, (NAME, b"x" * 128))], b"wrong size"),
        ([encode(REQUEST, *request(kept=16))], b"slot"),
        ([encode(REQUEST, *request(lane=512))], b"lane"),
        ([encode(REQUEST, *request(after=9)), encode(LEAVE, request(feed=2)[0])], b"another feed"),
    ],
    ids=lambda value: value.decode() if isinstance(value, bytes) else "",
)
def test_a_malformed_message_drops_that_peer_alone(publisher, runtime, sent, words):
    publisher.publish(b"x", pattern(5, 7))
    with Watcher(runtime) as good, Watcher(runtime) as bad:
        for packet in sent:
            bad.socket.send(packet)
        kind, records, _ = bad.answer()
        assert kind == REFUSAL and words in records[TEXT] and bad.socket.recv(1) == b""
        good.ask()
        assert good.take() == pattern(5, 7)[0, 0].tobytes()


def test_a_message_may_take_many_packets_and_have_records_that_are_not_known(publisher, runtime):
    publisher.publish(b"x", pattern(5, 7))
    message = encode(REQUEST, (1000, bytes(60000)), *request())
    with Watcher(runtime) as watcher:
        for at in range(0, len(message), 7001):
            watcher.socket.send(message[at : at + 7001])
        assert watcher.take() == pattern(5, 7)[0, 0].tobytes()


def test_a_watcher_that_does_not_read_holds_nobody_up_and_misses_nothing(publisher, runtime):
    with Watcher(runtime) as slow:
        slow.socket.send(encode(LIST))
        assert slow.receive()[0] == LISTED
        for number in range(3000):
            assert not publisher.wanted(b"%d" % number)
        assert len(listed()) == 3000
        for number in range(3000):
            while (received := slow.receive())[0] == LISTED:
                pass
            kind, records, _ = received
            assert (kind, records[NAME]) == (FEED, b"%d" % number)


def test_a_job_that_ends_has_time_left_for_the_watcher_behind_a_stopped_one(runtime):
    def take_late():
        time.sleep(0.3)
        return slow.take()

    with concurrent.futures.ThreadPoolExecutor() as pool, contextlib.ExitStack() as watchers:
        with Publisher() as job:
            job.publish(b"x", 255 - pattern(5, 7))
            stopped, slow = (watchers.enter_context(Watcher(runtime)) for _ in range(2))
            for watcher in (stopped, slow):
                watcher.socket.send(encode(LIST))
                watcher.ask()
                assert watcher.take()
            for number in range(3000):  # more news than their sockets hold
                assert not job.wanted(b"%d" % number)
            assert len(listed()) == 3001
            job.publish(b"x", pattern(5, 7))
            last = pool.submit(take_late)
        assert last.result() == pattern(5, 7)[0, 0].tobytes()


def test_a_request_replaces_the_last_and_a_round_is_answered_together(publisher, runtime):
    def answers(count):
        found = {}
        while len(found) < count:
            kind, records, fds = watcher.receive()
            for fd in fds:
                os.close(fd)
            _, _, round, lane, _ = struct.unpack("<3Q2I", records[wire.TARGET])
            found |= {lane: (kind, round)} if kind != wire.CURRENT else {}
        return found

    for name in (b"a", b"b"):
        publisher.publish(name, pattern(5, 7))
    with Watcher(runtime) as watcher:
        for round in (5, 6):
            watcher.socket.send(encode(REQUEST, *request(1, 0, after=1, round=round, flags=wire.MORE)))
            watcher.socket.send(encode(REQUEST, *request(2, 1, after=1, round=round)))
        eventually(lambda: publisher.wanted(b"b"))
        time.sleep(0.1)
        publisher.publish(b"b", pattern(5, 7))
        assert answers(2) == {0: (wire.UNCHANGED, 6), 1: (wire.FRAME, 6)}
        watcher.socket.send(encode(REQUEST, *request(1, 0, round=7, flags=wire.MORE)))
        watcher.socket.send(encode(REQUEST, *request(99, 2, round=7)))  # which has no feed, and still ends the round
        assert answers(2) == {0: (wire.FRAME, 7), 2: (wire.ENDED, 7)}


def test_the_eighth_watcher_and_the_sixty_fifth_connection_are_told(publisher, runtime):
    publisher.publish(b"x", pattern(5, 7))
    watchers = [Watcher(runtime) for _ in range(64)]
    with wire.connect(runtime) as last:
        assert b"64 connections" in last.recv(1000)
    for watcher in watchers[:7]:
        watcher.ask()
        assert watcher.take()
    watchers[7].ask()
    assert b"seven watchers" in watchers[7].answer()[1][TEXT]
    for watcher in watchers:
        watcher.__exit__()


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (struct.pack("<II", wire.MAGIC, 1).ljust(488, b"\0"), "version 1 of the feed protocol"),
        (encode(LISTED), "out of order"),
        (encode(HELLO, (wire.JOB, bytes(16))), "not sealed"),
        (encode(REFUSAL, (TEXT, b"no\x1b[2J")), "the job refused: no?[2J"),
    ],
    ids=["version", "order", "fd", "refusal"],
)
def test_a_job_that_breaks_it_is_left_out_in_words(runtime, sent, words):
    runtime.mkdir(0o700)
    os.chdir(runtime)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("1-1.feed")
        listener.listen()
        process = start("tensorpane", "watch", "--list", "--pid", os.getpid())
        with listener.accept()[0] as peer:
            peer.send(sent)
            assert words in finish(process).stderr
