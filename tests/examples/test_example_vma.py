"""example-vma's depth and colour, before and after its resize, against rays cast in NumPy."""

import numpy as np
import pytest
from rays import cast_rays
from support import BUILD, CUDA, run

pytestmark = [
    pytest.mark.pixels,
    pytest.mark.skipif(not (BUILD / "bin" / "example-vma").exists(), reason="CMake did not find VulkanMemoryAllocator"),
]


# With 3 frames, two of the first images are retired unused. With 14, each image is drawn into again.
@pytest.mark.parametrize(("frames", "width", "height"), [(14, 301, 173), (3, 75, 91)])
def test_every_frame_has_its_own_size_depth_and_colour(tmp_path, frames, width, height):
    run(
        "example-vma",
        "--cuda" if CUDA else "--cpu",
        "--out",
        tmp_path,
        "--frames",
        frames,
        "--size",
        f"{width}x{height}",
    )
    assert len(list(tmp_path.glob("*.npy"))) == 2 * frames
    wrong = {}
    for step in range(frames):
        w, h = (width, height) if step < frames // 2 else (width + 130, height + 58)
        depth, colour = (np.load(tmp_path / f"{name}-{step + 1}.npy") for name in ("depth", "colour"))
        assert (depth.shape, colour.shape) == ((h, w, 1), (h, w, 3)), step
        ids, true_depth, true_colour = cast_rays(0, w, h, 0.1 * (step + 1))
        assert len(np.unique(ids)) > 4
        wrong[f"depth {step}"] = 1 - (np.abs(depth[..., 0] - true_depth) < 1e-4).mean()
        wrong[f"colour {step}"] = 1 - (np.abs(colour - 255 * true_colour).max(-1) <= 1).mean()
    # A rasteriser and a ray may disagree about a pixel whose centre is on an edge.
    assert max(wrong.values()) < 0.01, " ".join(f"{name}: {share:.1%}" for name, share in wrong.items())
