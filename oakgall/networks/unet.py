"""A small U-Net that does no work at full resolution: a strided stem in, a pixel shuffle out."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad, pixel_shuffle

from oakgall.networks.layers import conv


class UNet(nn.Module):
    """Level i has `widths[i]` channels at 1 / 2**(i + 1) of the input's size, and `depths[i]` further convolutions.

    The decoder climbs back to `last_level`, and the output has twice that level's resolution.
    The input's sides must be multiples of 2**len(widths).
    """

    def __init__(
        self, inputs: int, outputs: int, widths: Sequence[int], depths: Sequence[int], last_level: int
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(conv(before, width, 3 if level else 4, 2), *(conv(width, width) for _ in range(depth)))
            for level, (before, width, depth) in enumerate(zip([inputs, *widths], widths, depths, strict=False))
        )
        levels = range(len(widths) - 2, last_level - 1, -1)
        self.narrow = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1, bias=False) for level in levels)
        self.up = nn.ModuleList(conv(widths[level], widths[level]) for level in levels)
        self.head = nn.Conv2d(widths[last_level], 4 * outputs, 1 if last_level else 3, padding=int(not last_level))

    def forward(self, image: Tensor) -> Tensor:
        skips = [image]
        for level in self.down:
            skips.append(level(skips[-1]))
        features = skips.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(interpolate(narrow(features), scale_factor=2.0) + skips.pop())
        return pixel_shuffle(self.head(features), 2 * self.head.stride[0])

    def reshaped_for_int8(self) -> "UNet":
        """The same function. Int8 convolutions are slow with as few outputs as the head has."""
        copy = deepcopy(self)
        if self.head.kernel_size == (3, 3):
            # Each step does the work of two by two.
            assert self.head.bias is not None
            shifted = [[pad(self.head.weight, (x, 1 - x, y, 1 - y)) for x in (0, 1)] for y in (0, 1)]
            weights = torch.stack([torch.stack(row) for row in shifted]).view(
                2, 2, -1, 2, 2, self.head.in_channels, 4, 4
            )
            copy.head = nn.Conv2d(self.head.in_channels, 4 * self.head.out_channels, 4, stride=2, padding=1)
            copy.head.weight = nn.Parameter(weights.permute(2, 0, 3, 1, 4, 5, 6, 7).flatten(0, 4))
            copy.head.bias = nn.Parameter(self.head.bias.view(-1, 1, 2, 1, 2).expand(-1, 2, 2, 2, 2).flatten())
        return copy
