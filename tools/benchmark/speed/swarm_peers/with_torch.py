"""The same swarm in PyTorch, entirely on the GPU, in float32 with TF32 off."""

import torch

from clcentroid.arrays import Floats, Ints
from tools.benchmark.common import seconds
from tools.benchmark.speed.swarm_peers import INERTIA, PULL

_SCORES_AT_ONCE = 1 << 28

torch.backends.cuda.matmul.allow_tf32 = False


def fit(
    points: Floats, classes: Ints, particles: int, iterations: int, device: str = "cuda"
) -> Floats:
    rows, labels = torch.tensor(points, device=device), torch.tensor(classes, device=device)
    shape = particles, int(classes.max()) + 1, points.shape[1]
    position = torch.rand(shape, device=device)
    velocity, best = 2 * torch.rand_like(position) - 1, position
    best_errors = _errors(position, rows, labels)
    ring = torch.stack([torch.arange(particles, device=device).roll(n) for n in (-1, 0, 1)])
    for _ in range(iterations - 1):
        guides = ring.gather(0, best_errors[ring].argmin(dim=0, keepdim=True))[0]
        own = torch.rand_like(position) * (best - position)
        social = torch.rand_like(position) * (best[guides] - position)
        velocity = (INERTIA * velocity + PULL * (own + social)).clamp(-1, 1)
        position = (position + velocity).clamp(0, 1)
        errors = _errors(position, rows, labels)
        best = torch.where((errors < best_errors)[:, None, None], position, best)
        best_errors = torch.minimum(errors, best_errors)
    return best[best_errors.argmin()].cpu().numpy()


def product_rate(size: int = 8192, device: str = "cuda") -> float:
    matrix = torch.rand(size, size, device=device)
    return 2 * size**3 / seconds(lambda: (matrix @ matrix)[0, 0].item(), repeats=2)


def _errors(position: torch.Tensor, rows: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    centroids = position.flatten(0, 1)
    norms = centroids.square().sum(dim=1, keepdim=True)
    step, errors = max(_SCORES_AT_ONCE // len(centroids), 1), []
    for block, truth in zip(rows.split(step), labels.split(step), strict=True):
        scores = torch.addmm(norms, centroids, block.T, alpha=-2).view(*position.shape[:2], -1)
        errors.append((scores.argmin(dim=1) != truth).sum(dim=1))
    return torch.stack(errors).sum(dim=0)
