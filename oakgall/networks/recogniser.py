"""The line recogniser: convolutions only, so its cost is linear in the line's length."""

import torch
from torch import Tensor, nn

from oakgall.networks.layers import Residual, stroke_layers

# More channels tell letters apart no better.
_CHANNELS_A_LOOK = 128


class Recogniser(nn.Module):
    """Strips (n, 1, 48, width) to (n, width / 4, symbols + marks + looks).

    After the logits come a frame's looks, in two halves: what it means in its context, and its bare strokes.
    """

    def __init__(self, symbols: int, width: int = 256, blocks: int = 8, marks: int = 0) -> None:
        super().__init__()
        self.strokes = nn.Sequential(*stroke_layers(), nn.Conv2d(128, width, (3, 1), bias=False), nn.BatchNorm2d(width))
        self.context = nn.Sequential(*(_context_block(width) for _ in range(blocks)))
        self.letters = nn.Sequential(nn.BatchNorm2d(width), nn.Conv2d(width, symbols, 1))
        self.marks = nn.Conv2d(width, marks, 1) if marks else None

    def forward(self, strips: Tensor) -> Tensor:
        strokes = self.strokes(strips)
        features = self.letters[0](self.context(strokes))
        return self.read(features, *(each[:, :_CHANNELS_A_LOOK] for each in (features, strokes)))

    def read(self, features: Tensor, *looks: Tensor) -> Tensor:
        marks = [self.marks(features)] if self.marks else []
        return torch.cat([self.letters[1](features), *marks, *looks], 1).squeeze(2).transpose(1, 2)


def _context_block(width: int) -> Residual:
    return Residual(
        nn.Conv2d(width, width, (1, 9), padding=(0, 4), groups=width, bias=False),
        nn.BatchNorm2d(width),
        nn.Conv2d(width, 2 * width, 1),
        nn.ReLU(inplace=True),
        nn.Conv2d(2 * width, width, 1),
    )
