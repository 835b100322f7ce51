"""The C renderer's cameras feed a convolutional network, which learns depth from colour.

Usage: tiled_cameras.py build/lib/libexample-cameras.so [STEPS]
"""

import ctypes
import sys

import tensorpane as tp
import torch
from torch import nn

COUNT, WIDTH, HEIGHT = 16, 60, 40
torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"

library = ctypes.CDLL(sys.argv[1])
library.cameras_create.restype = library.cameras_ring.restype = ctypes.c_void_p
cameras = ctypes.c_void_p(library.cameras_create(2 if device == "cuda" else 1, COUNT, WIDTH, HEIGHT))
ring = tp.Ring.from_handle(library.cameras_ring(cameras))

network = nn.Sequential(nn.Conv2d(3, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 1, 5, padding=2)).to(device)
optimiser = torch.optim.Adam(network.parameters(), 0.003)
colour = torch.empty(COUNT, 3, HEIGHT, WIDTH, device=device)
depth = torch.empty(COUNT, 1, HEIGHT, WIDTH, device=device)

for step in range(int(sys.argv[2]) if sys.argv[2:] else 2000):
    library.cameras_draw(cameras, ctypes.c_float(0.02 * step))
    with ring.read() as frame:
        frame.read_image(0, colour, layout="nchw")
        frame.read_image(2, depth, layout="nchw")
    nearness = 10 * (1 - depth)
    guess = network(colour)
    loss = (guess - nearness).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

    tp.imshow(colour, "cameras")
    tp.imshow(guess, "guessed nearness")
    if step % 50 == 0:
        print(f"step {step}: loss {loss.item():.5f}")
library.cameras_destroy(cameras)
tp.wait()
