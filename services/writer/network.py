"""The writer network."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from oakgall.networks.layers import conv, stroke_layers


class WriterNetwork(nn.Module):
    """Patches of bare ink (n, 1, 48, width) to how often each of many stroke shapes occurs (n, shapes).

    It sees little more than a letter at a time, so it cannot go by the words.
    """

    def __init__(self, shapes: int) -> None:
        super().__init__()
        self.strokes = nn.Sequential(*stroke_layers()[:5])
        self.shapes = conv(96, shapes, kernel=1)

    def forward(self, patches: Tensor) -> Tensor:
        found: Tensor = self.shapes(self.strokes(patches)[..., ::2])
        # Blank paper says nothing of the hand.
        is_inked = max_pool2d(patches, 8).clamp(0, 1)
        return (found * found * is_inked.to(found.dtype)).mean((2, 3))
