"""The feed protocol, written afresh from docs/feeds.md, for tests that play a job or a watcher."""

import contextlib
import mmap
import os
import socket
import struct

MAGIC, VERSION = 0x64667074, 3
HELLO, FEED, LISTED, FRAME, DENIED, CURRENT, DROPPED, FREED, ENDED, REFUSAL, LIST, REQUEST, LEAVE = range(1, 14)
JOB, TARGET, STATUS, PICTURE, MEMORY, ASKED, NAME, TEXT = range(8)


def encode(kind, *records, version=VERSION):
    body = b"".join(struct.pack("<IIQ", record, 0, len(data)) + data for record, data in records)
    return struct.pack("<IIIIQ", MAGIC, version, kind, 0, 24 + len(body)) + body


def decode(message):
    magic, version, kind, _, length = struct.unpack_from("<IIIIQ", message)
    assert (magic, version, length) == (MAGIC, VERSION, len(message))
    records, at = {}, 24
    while at < length:
        record, _, size = struct.unpack_from("<IIQ", message, at)
        records[record], at = message[at + 16 : at + 16 + size], at + 16 + size
    return kind, records


def request(feed=1, lane=0, after=0, kept=-1):
    return (TARGET, struct.pack("<QII", feed, lane, 0)), (ASKED, struct.pack("<Q128xiI", after, kept, 0))


def connect(directory):
    folder = os.open(directory, os.O_RDONLY)
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer.settimeout(20)
    try:
        peer.connect(f"/proc/self/fd/{folder}/{min(name for name in os.listdir(folder) if name.endswith('.feed'))}")
    except BaseException:
        peer.close()
        raise
    finally:
        os.close(folder)
    return peer


class Watcher(contextlib.AbstractContextManager):
    """Of a job's first feed. Like a window on a GPU, it keeps its frame while it asks for the next."""

    def __init__(self, directory):
        self.socket, self.number, self.slot = connect(directory), 0, -1
        kind, records, fds = self.receive()
        assert kind == HELLO
        self.offers = mmap.mmap(fds[0], 512, offset=struct.unpack("<8xQ", records[JOB])[0])
        os.close(fds[0])

    def __exit__(self, *error):
        self.offers.close()
        self.socket.close()

    def receive(self):
        message, fds, _, _ = socket.recv_fds(self.socket, 16384, 1)
        return *decode(message), fds

    def ask(self):
        self.socket.send(encode(REQUEST, *request(after=self.number, kept=self.slot)))

    def answer(self):
        while (received := self.receive())[0] not in (FRAME, DENIED, REFUSAL, ENDED):
            pass
        return received

    def take(self):
        """The first bytes of the frame that answers its request; None if the job has taken that back."""
        kind, records, fds = self.answer()
        assert kind == FRAME, records.get(TEXT)
        try:
            if self.offers[:8] != records[PICTURE][:8]:
                return None
            self.offers[:8] = bytes(8)
            self.number = struct.unpack_from("<Q", records[PICTURE])[0]
            offset, self.slot = struct.unpack_from("<16xQI", records[MEMORY])
            return os.pread(fds[0], 3, offset) if struct.unpack_from("<I", records[PICTURE], 120) == (1,) else b"CUDA"
        finally:
            os.close(fds[0])
