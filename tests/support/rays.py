"""The scene of examples/common, worked out in NumPy."""

import numpy as np


def cast_rays(camera, width, height, time):
    """The object id, the depth and the colour that scene.vert's camera sees."""
    angle = 2 * np.pi * (0.382 * camera % 1) + time
    eye = np.array([7 * np.cos(angle), 1.5 + 0.6 * (camera % 7), 7 * np.sin(angle)])
    ahead = -eye / np.linalg.norm(eye)
    right = np.cross(ahead, [0, 1, 0]) / np.hypot(ahead[0], ahead[2])
    y, x = (np.mgrid[:height, :width] + 0.5)[..., None]
    rays = ahead + (2 * x - width) / height / 2 * right + (2 * y - height) / height / 2 * np.cross(ahead, right)

    ids, distance, colour = np.zeros((height, width), int), np.full((height, width), 30.0), np.zeros((height, width, 3))
    for index in range(10):
        turn, tall = 0.7 * index, 0.3 + 0.1 * (index * 7 % 9)
        centre = np.array([2.4 * np.cos(turn), tall, 2.4 * np.sin(turn)] if index else [0, -0.1, 0])
        reach = np.array([0.45, tall, 0.45] if index else [4, 0.1, 4])
        with np.errstate(divide="ignore"):
            walls = np.sort([(centre + side * reach - eye) / rays for side in (-1, 1)], axis=0)
        near = walls[0].max(-1)
        hit = (near < walls[1].min(-1)) & (near < distance)
        normal = -np.sign(rays) * (walls[0] == near[..., None])
        squares = np.floor(eye + near[..., None] * rays + 0.5)[..., ::2].sum(-1, keepdims=True) % 2
        paint = 0.6 + 0.4 * np.cos(turn + np.array([0, 2.1, 4.2])) if index else 0.48 + 0.32 * squares
        ids[hit], distance[hit] = index + 1, near[hit]
        colour[hit] = (paint * (0.7 + 0.3 * normal @ [[0.48], [0.8], [0.36]]))[hit]
    return ids, (1 - 0.5 / distance) * 30 / 29.5, colour
