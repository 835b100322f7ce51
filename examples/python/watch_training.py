"""A small network learns an image, while its output, error and feature maps are shown. Usage: ... [STEPS]"""

import sys

import tensorpane as tp
import torch
from torch import nn

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
y, x = torch.meshgrid(torch.linspace(-1, 1, 64), torch.linspace(-1, 1, 96), indexing="ij")
places = torch.stack([x, y])[None].to(device)
target = 0.5 + 0.5 * torch.stack([(9 * torch.hypot(x - 0.3, y)).sin(), (6 * x * y).cos(), x * y + y / 4]).clamp(-1, 1)
target = target[None].to(device)

first, second, last = (nn.Conv2d(*sizes, 1, device=device) for sizes in [(2, 36), (36, 36), (36, 3)])
optimiser = torch.optim.Adam(nn.ModuleList([first, second, last]).parameters(), 0.01)

for step in range(int(sys.argv[1]) if sys.argv[1:] else 3000):
    features = second((8 * first(places)).sin()).sin()
    output = last(features)
    error = (output - target).square().mean(1)
    optimiser.zero_grad()
    error.mean().backward()
    optimiser.step()

    tp.imshow(output, "output", vmin=0, vmax=1)  # these require grad, which is fine
    tp.imshow(error, "error", cmap="magma")
    if tp.wanted("features"):
        tp.imshow(features, "features", cmap="coolwarm", per_tile=True)
    if step % 50 == 0:
        print(f"step {step}: loss {error.mean().item():.5f}")
tp.wait()
