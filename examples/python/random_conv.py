"""A PyTorch state under random 11x11 convolutions, shown live. Usage: random_conv.py [STEPS]"""

import itertools
import sys

import tensorpane as tp
import torch
import torch.nn.functional as F

device = "cuda" if torch.cuda.is_available() else "cpu"
state = torch.randn(1, 3, 180, 320, device=device)
drift = torch.randn(3, 3, 11, 11, device=device)

for _ in range(int(sys.argv[1])) if sys.argv[1:] else itertools.count():
    drift = 0.98 * drift + 0.2 * torch.randn_like(drift)
    state = F.instance_norm(state + F.conv2d(F.pad(state, (5, 5, 5, 5), "circular"), 0.004 * drift))
    tp.imshow(state.tanh().abs())
tp.wait()
