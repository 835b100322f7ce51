"""The tour: a small network learns to segment shapes, until a NaN gets into one of its weights.

Usage: watch_training.py [STEPS [NAN_STEP]]

The loss curve says at which step that happens. Press N for the first frame with a NaN, and `,` and `.` for those around
it. Click the magenta feature map, and the readout names its channel. `[` and `]` go through the batch."""

import sys
import time

import tensorpane as tp
import torch
from torch import nn

STEPS = int(sys.argv[1]) if sys.argv[1:] else 500
NAN_STEP = int(sys.argv[2]) if sys.argv[2:] else STEPS * 4 // 5
SIDE, BATCH, CHANNELS, BATCHES_IN_AN_UPDATE, STEPS_A_SECOND = 48, 6, 16, 4, 25

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"


def make_batch() -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy images with a disc and a square in each, and their classes: 0 for the ground, 1 and 2 for the shapes."""
    places = torch.arange(SIDE, device=device)
    classes = torch.zeros(BATCH, SIDE, SIDE, dtype=torch.long, device=device)
    for shape in (1, 2):
        x, y, radius = torch.rand(3, BATCH, 1, 1, device=device)
        across, down = (places - 8 - 32 * x).abs(), (places[:, None] - 8 - 32 * y).abs()
        distance = torch.hypot(across, down) if shape == 1 else torch.maximum(across, down)
        classes = classes.masked_fill(distance < 6 + 6 * radius, shape)
    colours = torch.tensor([[0.25, 0.3, 0.35], [0.6, 0.45, 0.4], [0.4, 0.55, 0.5]], device=device)
    return colours[classes].permute(0, 3, 1, 2) + 0.12 * torch.randn(BATCH, 3, SIDE, SIDE, device=device), classes


first, second = nn.Conv2d(3, CHANNELS, 5, padding=2), nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1)
encoder = nn.Sequential(first, nn.ReLU(), second).to(device)
head = nn.Sequential(nn.ReLU(), nn.Conv2d(CHANNELS, 3, 1)).to(device)
optimiser = torch.optim.Adam([*encoder.parameters(), *head.parameters()], 0.01)
held_out, held_out_classes = make_batch()

for step in range(STEPS):
    began = time.monotonic()
    if step == NAN_STEP:
        second.weight.data[11, 0, 0, 0] = float("nan")
    images, classes = make_batch()
    features = encoder(images)
    scores = head(features)
    loss = nn.functional.cross_entropy(scores, classes)

    tp.plot(loss, "loss/train", step)  # no .item(), so the GPU is not waited for
    if step % 20 == 0:
        with torch.no_grad():
            tp.plot(nn.functional.cross_entropy(head(encoder(held_out)), held_out_classes), "loss/val", step)
    tp.imshow(images, "masks", overlay=scores.argmax(1), step=step)
    tp.imshow(features, "features", axes="snhw", cmap="coolwarm", scale="symmetric", per_tile=True, step=step)

    loss.backward()
    if (step + 1) % BATCHES_IN_AN_UPDATE == 0:  # this spreads the NaN to every weight
        optimiser.step()
        optimiser.zero_grad()
    if step % 50 == 0:
        print(f"step {step}: loss {loss.item():.4f}")
    time.sleep(max(began + 1 / STEPS_A_SECOND - time.monotonic(), 0))  # only so that there is time to watch
tp.wait()
