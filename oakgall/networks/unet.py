"""A small U-Net that does no work at full resolution: a strided stem in, a pixel shuffle out."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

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
        return pixel_shuffle(self.head(features), 2)
