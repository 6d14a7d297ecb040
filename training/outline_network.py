"""Trains the network that outlines a piece's printed face, on rendered scenes only, and saves it as ONNX.

pip install -e '.[train]'
python -m training.outline_network first.onnx --steps 18000
python -m training.outline_network jigcell/vision/outline.onnx --start first.pt --steps 7000 --seed 1 --joined 0.4

Those commands made the weights in the package, in about 95 minutes on one core.
"""

import argparse
import copy
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from jigcell.vision.network import network_input
from training.scenes import SCENE_PX, Scene, random_picture, random_scene

WIDTHS = (24, 40, 64, 80)
"""Channels at 1/2, 1/4, 1/8 and 1/16 of the input's resolution."""
CROP_PX, BATCH = 144, 6
FIRST_SCENES, STEPS_PER_SCENE, SCENES_PER_PICTURE = 150, 5, 10
MUON_RATE, ADAM_RATE = 0.012, 0.003
RESTART_PACE = 0.4
REPORT_STEPS = 500


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * ((size - 1) // 2)
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Gives each pixel its signed distance to the edge of a face, and the log of that distance's expected error."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(convolution(before, width, 4 if before == 6 else 3, 2), convolution(width, width))
            for before, width in zip((6, *WIDTHS), WIDTHS, strict=False)
        )
        self.context = nn.Sequential(*(convolution(WIDTHS[-1], WIDTHS[-1], dilation=step) for step in (2, 1)))
        self.narrow = nn.ModuleList(convolution(WIDTHS[k + 1], WIDTHS[k], 1) for k in range(3))
        self.up = nn.ModuleList(convolution(width, width) for width in WIDTHS[:3])
        self.head = nn.Sequential(convolution(WIDTHS[0], 16), nn.Conv2d(16, 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        skips = []
        for block in self.down:
            skips.append(features := block(features))
        features = features + self.context(features)
        for level in (2, 1, 0):
            features = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.up[level](features + skips[level])
        return 3 * self.head(features)


def random_crop(rng: np.random.Generator, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """A crop in any of eight orientations, with another exposure and white balance."""
    top, left = rng.integers(0, SCENE_PX - CROP_PX + 1, 2)
    mixing = np.eye(3)[rng.permutation(3) if rng.random() < 0.3 else [0, 1, 2]] if rng.random() < 0.95 else 1 / 3
    mixing = np.broadcast_to(mixing, (3, 3)) * np.exp(rng.normal(-0.03, 0.15) + rng.normal(0, 0.03, 3))
    image, surface, distance = (
        each[top : top + CROP_PX, left : left + CROP_PX] for each in (scene.image, scene.surface, scene.distance_px)
    )
    both = np.concatenate([network_input(cv2.transform(image, mixing), cv2.transform(surface, mixing)), distance[None]])
    both = np.rot90(both[:, :: rng.choice([1, -1])], rng.integers(4), (1, 2))
    return both[:-1], both[-1]


def losses(output: torch.Tensor, truth: torch.Tensor) -> tuple[torch.Tensor, float]:
    """The loss, and the mean error at the edges in pixels."""
    errors = (output[:, 0] - truth).abs()
    near = torch.exp(-((truth / 2.5) ** 2))
    # The square root's steep start rewards sub-pixel accuracy, which gross errors would otherwise drown.
    distance = ((0.15 + near) * (0.5 * errors + torch.sqrt(errors + 0.1))).mean()
    laplace = ((0.15 + near) * ((errors.detach() + 0.02) * torch.exp(-output[:, 1].clamp(-4, 3)) + output[:, 1])).mean()
    return distance + 0.1 * laplace, float((near * errors.detach()).sum() / (near.sum() + 1))


@torch.no_grad()
def muon_step(kernels: list[nn.Parameter], momenta: list[torch.Tensor], rate: float) -> None:
    """Muon: momentum, orthogonalised by Newton-Schulz iteration. It needs far fewer steps than Adam."""
    for kernel, momentum in zip(kernels, momenta, strict=True):
        momentum.lerp_(kernel.grad, 0.07)
        update = kernel.grad.lerp(momentum, 0.93).flatten(1)
        update /= update.norm() + 1e-9
        for _ in range(5):
            gram = update @ update.T
            update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
        kernel.mul_(1 - 0.03 * rate).sub_(update.view(kernel.shape), alpha=rate)


def save(network: UNet, path: Path) -> None:
    torch.save(network.state_dict(), path.with_suffix(".pt"))
    example = torch.zeros(1, 6, CROP_PX, CROP_PX)
    sizes = {2: "height", 3: "width"}
    torch.onnx.export(
        copy.deepcopy(network).eval(),
        example,
        path,
        dynamo=False,
        opset_version=13,
        input_names=["photo"],
        output_names=["distance"],
        dynamic_axes={"photo": sizes, "distance": sizes},
    )


def train(path: Path, start: Path | None, steps: int, seed: int, joined_share: float) -> None:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = UNet().to(memory_format=torch.channels_last)
    if start:
        network.load_state_dict(torch.load(start))
    kernels = [each for each in network.parameters() if each.ndim == 4][:-1]
    momenta = [torch.zeros_like(kernel) for kernel in kernels]
    adam = torch.optim.Adam([each for each in network.parameters() if all(each is not kernel for kernel in kernels)])
    scenes, errors_px, started_s = [], [], time.monotonic()
    for step in range(steps):
        while len(scenes) < FIRST_SCENES + step // STEPS_PER_SCENE:
            if len(scenes) % SCENES_PER_PICTURE == 0:
                picture = random_picture(rng)
            scenes.append(random_scene(rng, picture, joined_share))
        # Newer scenes are drawn more often, so that all are used about equally in the end.
        crops = [random_crop(rng, scenes[int(len(scenes) * rng.random() ** 0.3)]) for _ in range(BATCH)]
        inputs, truth = (torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True))
        loss, error_px = losses(network(inputs.contiguous(memory_format=torch.channels_last)), truth)
        network.zero_grad()
        loss.backward()
        pace = min((step + 1) / 100, 1 - step / steps) * (RESTART_PACE if start else 1)
        adam.param_groups[0]["lr"] = ADAM_RATE * pace
        adam.step()
        muon_step(kernels, momenta, MUON_RATE * pace)
        errors_px.append(error_px)
        if (step + 1) % REPORT_STEPS == 0 or step + 1 == steps:
            minutes = (time.monotonic() - started_s) / 60
            print(f"step {step + 1}: {np.mean(errors_px[-REPORT_STEPS:]):.3f} px, {minutes:.1f} min", flush=True)
            save(network, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", type=Path, help="the .pt file that an earlier run left beside its output")
    parser.add_argument("--joined", type=float, default=0.2, help="the share of scenes that have joined pieces")
    parser.add_argument("--steps", type=int, default=18_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    train(arguments.out, arguments.start, arguments.steps, arguments.seed, arguments.joined)
