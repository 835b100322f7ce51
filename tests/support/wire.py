"""The feed protocol, written afresh from docs/internals, for tests that play a job or a watcher."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import socket
import struct

MAGIC, VERSION = 0x64667074, 11
HELLO, FEED, LISTED, SAMPLES, FRAME, UNCHANGED, DENIED, CURRENT, TEXELS, SHADER, DROPPED, FREED, ENDED = range(1, 14)
REFUSAL, CONTROL, LIST, CHOSEN, REQUEST, LEAVE, CHANGE = range(14, 21)
JOB, TARGET, STATUS, PICTURE, MEMORY, ASKED, NAME, TEXT, STATE, CHANGED, DATA = range(11)
PING, MESSAGE, CLOSE, HOST, JOBS, OPEN, ACK = range(1, 8)
MORE, LAST_ROUND, NO_FRAME_WANTED = 1, 2**64 - 1, 2**32 - 1
CHOICE, NUMBERS, TENSOR, TEXTS = 2, 3, 7, 8  # types of option
OPTIONS_AT, DEVICE_AT = 192, 168  # in a PICTURE
MFD_ALLOW_SEALING, F_ADD_SEALS, F_SEAL_SHRINK = 2, 1033, 2  # conda's Python has none of these, nor memfd_create
GREETING = b"tensorpane pipe, protocol %d\n" % VERSION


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


def request(feed=1, lane=0, after=0, kept=-1, round=1, flags=0, delay=0, points=0):
    target = struct.pack("<3Q2I", feed, 0, round, lane, flags)
    return (TARGET, target), (ASKED, struct.pack("<Q128xiIQ", after, kept, delay, points))


def change(id, serial=1, flags=0, value=0, size=(0, 0), pose=(0,) * 6, event=0, pane=b""):
    return CHANGED, struct.pack("<2QI4xd8x2I6dI68x128s", id, serial, flags, value, *size, *pose, event, pane)


def control(kind, name, low=0, high=0, value=0, texts=b"", id=1, slot=0):
    pose = 0, -3, 0, 0, 0, 0
    state = struct.pack("<Q2I8x19d16x", id, slot, kind, low, high, value, *pose, *pose, 0, 0, 1, 50)
    return (STATE, state), (NAME, name), (DATA, texts)


def option(name, kind, value):
    return struct.pack("<20sI24s", name, kind, value)


def layer(name, dtype, planes, rows, columns, kind=TENSOR):
    return option(name, kind, struct.pack("<4I", dtype, planes, rows, columns))


def options_of(picture):
    """The value of each option in a PICTURE, by its name and its type."""
    entries = picture[OPTIONS_AT:] + bytes(-len(picture[OPTIONS_AT:]) % 48)
    return {(name.rstrip(b"\0").decode(), kind): value for name, kind, value in struct.iter_unpack("<20sI24s", entries)}


def frame(shape, number=1, feed=1, dtype=6, device=1, layout=1, options=(), kind=0, axes=b"", flags=0, round=1):
    """The records of a FRAME in slot 0; of u8 on the CPU, as HW, unless those are given."""
    sizes = [*shape, *[0] * 8][:8]
    picture = struct.pack("<Q8x8q64x8s8x5I12x", number, *sizes, axes, len(shape), dtype, device, kind, flags)
    picture += b"".join([option(b"layout", CHOICE, struct.pack("<I", layout)), *options])
    memory = struct.pack("<3Q4I32x", 1, 1 << 40, 0, 0, 64, 64, 1)
    return request(feed, round=round)[0], (PICTURE, picture), (MEMORY, memory)


def packet(kind, payload=b"", connection=1):
    return struct.pack("<3I", kind, connection, len(payload)) + payload + b"\n"


def piped(kind, *records, connection=1):
    return packet(MESSAGE, encode(kind, *records), connection)


def read_packet(stream):
    """The kind and the payload of the next packet that is no PING; None at the end of the stream."""
    while header := stream.read(12):
        kind, _, length = struct.unpack("<3I", header)
        payload = stream.read(length + 1)
        assert payload[length:] == b"\n"
        if kind != PING:
            return kind, payload[:length]
    return None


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


class Job(contextlib.AbstractContextManager):
    """Listens in that folder. Its MiB of shared memory offers frame 1 in lane 0, and is otherwise zeros."""

    def __init__(self, directory):
        directory.mkdir(0o700, exist_ok=True)
        os.chdir(directory)
        self.memory = ctypes.CDLL(None).memfd_create(b"memory", MFD_ALLOW_SEALING)
        os.write(self.memory, struct.pack("<Q", 1).ljust(1 << 20, b"\0"))
        fcntl.fcntl(self.memory, F_ADD_SEALS, F_SEAL_SHRINK)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.bind(f"{os.getpid()}-1.feed")
        self.socket.listen()

    def __exit__(self, *error):
        self.socket.close()
        os.close(self.memory)

    def greet(self):
        with self.socket as listener:
            self.socket = listener.accept()[0]
        self.socket.settimeout(20)
        self.send(HELLO, (JOB, struct.pack("<iIQ", 5, 0, 0)))

    def send(self, kind, *records):
        socket.send_fds(self.socket, [encode(kind, *records)], [self.memory] * (kind in (HELLO, FRAME)))

    def receive(self, kind):
        """The records of the next message, which must be of that kind."""
        received, records = decode(self.socket.recv(1000))
        assert received == kind
        return records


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
            is_last = struct.unpack_from("<16xQ", records[TARGET])[0] == LAST_ROUND
            if self.offers[:8] != records[PICTURE][:8] and not is_last:
                return None
            self.offers[:8] = bytes(8)
            self.number = struct.unpack_from("<Q", records[PICTURE])[0]
            offset, self.slot = struct.unpack_from("<16xQI", records[MEMORY])
            return os.pread(fds[0], 3, offset) if records[PICTURE][DEVICE_AT] == 1 else b"CUDA"
        finally:
            os.close(fds[0])
