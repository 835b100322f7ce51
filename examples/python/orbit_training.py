"""A radiance field learns a scene from pictures, while you orbit it. Usage: orbit_training.py [--serve]"""

import sys
from collections.abc import Callable

import tensorpane as tp
import torch
from torch.nn import functional

Field = Callable[[torch.Tensor], torch.Tensor]  # from points to a density and a colour
device = "cuda" if torch.cuda.is_available() else "cpu"
SIDE, SAMPLES, RAYS, MOST_PIXELS = (96, 128, 8192, 10**7) if device == "cuda" else (40, 40, 1024, 160 * 120)


def scene(points: torch.Tensor) -> torch.Tensor:
    """A striped ring round a blue ball, over a chequered slab."""
    x, y, z = points.unbind(-1)
    ring = torch.hypot(torch.hypot(x, 0.9 * y + 0.4 * z) - 0.62, 0.9 * z - 0.4 * y - 0.1) < 0.15
    ball, slab = (points - points.new_tensor([0, 0, 0.1])).norm(dim=-1) < 0.3, (z > -0.65) & (z < -0.5)
    stripe, square = (6 * torch.atan2(y, x)).sin() > 0, ((3 * x).floor() + (3 * y).floor()) % 2 > 0
    colours = points.new_tensor([[3, 4, 5], [8, 8, 8], [2, 5, 10], [10, 3, 2], [10, 8, 2]]) / 10
    colour = colours[torch.where(ring, 3 + stripe, torch.where(ball, 2, square.long()))] * (0.9 + 0.25 * z[..., None])
    return torch.cat([60.0 * (ring | ball | slab)[..., None], colour], -1)


grid = torch.zeros(1, 4, SIDE, SIDE, SIDE, device=device, requires_grad=True)
optimiser = torch.optim.Adam([grid], fused=True)


def learnt(points: torch.Tensor) -> torch.Tensor:
    raw = functional.grid_sample(grid, points[None, None], align_corners=True)[0, :, 0].permute(1, 2, 0)
    return torch.cat([8 * functional.softplus(raw[..., :1] - 4), raw[..., 1:].sigmoid()], -1)


def march(field: Field, origins: torch.Tensor, rays: torch.Tensor, cut: float = 1) -> torch.Tensor:
    """The colour and the depth along each ray, through the cube from -1 to 1, below the height `cut`."""
    sides = (torch.tensor([-1, 1], device=device)[:, None, None] - origins) / rays
    near = sides.amin(0).amax(-1, keepdim=True).clamp(min=0)
    step = (sides.amax(0).amin(-1, keepdim=True) - near).clamp(min=0) / SAMPLES
    depths = near + step * (torch.arange(SAMPLES, device=device) + 0.5)
    points = origins[..., None, :] + depths[..., None] * rays[:, None]
    density, colours = field(points).split([1, 3], -1)
    thickness = density * (step * (points[..., 2] < cut))[..., None]
    weights = (thickness - thickness.cumsum(1)).exp() * (1 - (-thickness).exp())
    return (weights * torch.cat([colours, depths[..., None]], -1)).sum(1)


def train(rate: float) -> torch.Tensor:
    origins = 3 * functional.normalize(torch.randn(RAYS, 3, device=device), dim=-1)
    rays = functional.normalize(2 * torch.rand(RAYS, 3, device=device) - 1 - origins, dim=-1)
    loss = functional.mse_loss(march(learnt, origins, rays)[:, :3], march(scene, origins, rays)[:, :3])
    optimiser.param_groups[0]["lr"] = rate
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss


@torch.no_grad()  # type: ignore[untyped-decorator]
def render(camera: tp.Camera, cut: float) -> torch.Tensor:
    """[height, width, 4]. A CPU traces fewer pixels than the pane has."""
    stride = max((camera.width * camera.height / MOST_PIXELS) ** 0.5, 1)
    x, y = (torch.arange(stride / 2, size, stride, device=device) for size in (camera.width, camera.height))
    pixels = torch.stack(torch.broadcast_tensors(x, y[:, None], x.new_ones(())), -1)
    c2w, intrinsics = torch.tensor(camera.c2w, device=device), torch.tensor(camera.K, device=device)
    rays = functional.normalize(pixels.view(-1, 3) @ intrinsics.inverse().T @ c2w[:3, :3].T, dim=-1)
    return torch.cat([march(learnt, c2w[:3, 3], part, cut) for part in rays.split(2**17)]).view(len(y), len(x), 4)


# The viewer.
if "--serve" in sys.argv:
    print(tp.serve().url, flush=True)
while True:
    camera = tp.camera("view", position=(2.2, -2.6, 1.6), fov=40)
    mode = tp.choice("show", ["colour", "depth"])
    cut = tp.slider("cut above", -1.0, 1.0, 1.0)
    is_training = tp.checkbox("training/on", True)
    rate = tp.slider("training/rate", 0.001, 1.0, 0.2, log=True)
    if tp.button("training/start again"):
        grid.data.zero_()
        optimiser.state.clear()
    if camera.changed or tp.wanted("view") or not is_training:
        image = render(camera, cut)
        tp.imshow(
            image[..., :3] if mode == "colour" else image[..., 3], "view", vmin=0, vmax=1 if mode == "colour" else 5
        )
    if is_training:
        tp.plot(train(rate), "loss")
    elif not tp.wait_input():
        break
