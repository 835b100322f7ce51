"""interact/browser's row for viser, measured the same way. It needs viser and opencv-python-headless.

viser gets its best shot: a thread answers only the newest move, OpenCV encodes, and each picture is flushed at once.
On a GPU the frames are float tensors, as ours are, and go through pinned memory; elsewhere they lie ready as bytes.
The tab is a process of its own, and decodes nothing until the end."""

import importlib.util
import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import cv2
import msgspec
import numpy as np
import viser
import zstandard
from websockets.sync.client import connect

WIDTH, HEIGHT, STRIPES, BITS, CODES = 1920, 1080, 16, 8, 128
MOVES, WARM_MOVES, STRIPE_ROWS, BIT_COLUMNS = 600, 30, HEIGHT // STRIPES, WIDTH // 8 // BITS


def make_frames() -> Any:
    """As tab.c does. Frame n starts at stripe n, whose left edge has the bits of n."""
    y, x, channel = np.ogrid[: HEIGHT + CODES * STRIPE_ROWS, :WIDTH, :3]
    values = 0.5 + (np.random.default_rng(0).random((y.size, WIDTH, 3), "f4") - 0.5) / 25
    for wave in range(1, 8):
        phase = (x * np.cos(2.4 * wave) + y * np.sin(2.4 * wave)) * 2.1 ** (wave - 1) / 160 + channel / wave
        values += 0.2 / 1.7 ** (wave - 1) * np.sin(phase.astype("f4"))
    values[:, : BITS * BIT_COLUMNS] = y // STRIPE_ROWS >> x[:, : BITS * BIT_COLUMNS] // BIT_COLUMNS & 1
    return (255 * values.clip(0, 1)).astype("u1")


def make_source() -> Callable[[int], Any]:
    """Gives the frame that starts at a row, as viser takes it."""
    frames = make_frames()
    if not importlib.util.find_spec("torch") or not (torch := importlib.import_module("torch")).cuda.is_available():
        return lambda top: frames[top : top + HEIGHT]
    floats, pinned = torch.tensor(frames).cuda() / 255, torch.tensor(frames[:HEIGHT]).pin_memory()
    return lambda top: pinned.copy_((255 * floats[top : top + HEIGHT]).byte()).numpy()


def serve(pipe: Any) -> None:
    source, moved = make_source(), threading.Event()
    sys.stdout = sys.stderr
    server = viser.ViserServer("127.0.0.1", verbose=False)
    server.on_client_connect(lambda client: client.camera.on_update(lambda _: moved.set()))
    pipe.send(server.get_port())
    while moved.wait():
        moved.clear()
        for client in server.get_clients().values():
            top = round(client.camera.look_at[0]) % CODES * STRIPE_ROWS
            client.scene.set_background_image(source(top), "jpeg", jpeg_quality=85)
            client.flush()


def camera_message(move: int) -> bytes:
    pose = {"wxyz": (1, 0, 0, 0), "position": (move, 0, -3), "look_at": (move, 0, 0), "up_direction": (0, -1, 0)}
    lens = {"fov": 0.87, "near": 0.01, "far": 1000, "image_width": WIDTH, "image_height": HEIGHT}
    return bytes(msgspec.msgpack.encode({"type": "ViewerCameraMessage", **pose, **lens}))


def codes_in(packet: bytes) -> list[int]:
    """Of the pictures in one of the server's packets."""
    size, packed = np.frombuffer(packet, "<u8", 2).tolist()
    messages = msgspec.msgpack.decode(zstandard.decompress(packet[16 : 16 + packed], size))["messages"]
    jpegs = [each["rgb_data"] for each in messages if each["type"] == "BackgroundImageMessage" and each["rgb_data"]]
    rows = [cv2.imdecode(np.frombuffer(each, "u1"), cv2.IMREAD_GRAYSCALE)[STRIPE_ROWS // 2] for each in jpegs]
    return [sum(int(row[(2 * bit + 1) * BIT_COLUMNS // 2] > 127) << bit for bit in range(BITS)) for row in rows]


def drag(port: int) -> tuple[list[float], list[tuple[float, Any]]]:
    """Returns when each move was sent, and the packets with their times."""
    sent: list[float] = []
    packets: list[tuple[float, Any]] = []
    protocols: Any = [f"viser-v{viser.__version__}"]
    with connect(f"ws://127.0.0.1:{port}", subprotocols=protocols, compression=None, max_size=None, proxy=None) as tab:
        threading.Thread(target=lambda: packets.extend((time.perf_counter(), each) for each in tab)).start()
        tab.send(camera_message(0))
        time.sleep(1)
        for move in range(MOVES + 1):
            time.sleep(-time.perf_counter() % (1 / 60))  # until the next 60 Hz tick, as drag_next does
            sent.append(time.perf_counter())
            tab.send(camera_message(move))
        time.sleep(1)
    return sent, packets


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    sent, packets = drag(ours.recv())
    arrivals: dict[int, float] = {}
    for arrived_at, packet in packets:
        newest = sum(at < arrived_at for at in sent) - 1
        for code in codes_in(packet)[-1:]:
            arrivals.setdefault(newest - (newest - code) % CODES, arrived_at)
    if MOVES not in arrivals:
        sys.exit("viser never sent the last frame")
    latency = statistics.median(at - sent[move] for move, at in arrivals.items() if move >= WARM_MOVES)
    rate = sum(sent[WARM_MOVES] < at < sent[-1] for at in arrivals.values()) / (sent[-1] - sent[WARM_MOVES])
    print(f"interact/viser {viser.__version__}: {rate:.1f} new frames a second, latency {1e6 * latency:.0f} us")


if __name__ == "__main__":
    main()
