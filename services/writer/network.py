"""The writer networks. Both count how often each of many shapes occurs, as (n, shapes)."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from oakgall.networks.layers import conv, stroke_layers


class OutlineNetwork(nn.Sequential):
    """Takes the measures of points on the strokes' outlines, as (n, measures, 1, points)."""

    def __init__(self, measures: int, shapes: int, width: int) -> None:
        super().__init__(conv(measures, width, kernel=1), conv(width, shapes, kernel=1))

    def forward(self, points: Tensor) -> Tensor:
        found: Tensor = super().forward(points)  # type: ignore[no-untyped-call]
        return (found * found).mean((2, 3))


class PatchNetwork(nn.Module):
    """Takes patches of lines, as (n, 1, 48, width). Stored models without `measures` have this one."""

    def __init__(self, shapes: int) -> None:
        super().__init__()
        self.strokes = nn.Sequential(*stroke_layers()[:5])
        self.shapes = conv(96, shapes, kernel=1)

    def forward(self, patches: Tensor) -> Tensor:
        found: Tensor = self.shapes(self.strokes(patches)[..., ::2])
        # Blank paper says nothing of the hand.
        is_inked = max_pool2d(patches, 8).clamp(0, 1)
        return (found * found * is_inked.to(found.dtype)).mean((2, 3))


def build(**shape: int) -> nn.Module:
    return OutlineNetwork(**shape) if "measures" in shape else PatchNetwork(**shape)
