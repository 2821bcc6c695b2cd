"""The dating networks. Both take patches of bare ink, as (n, 1, 48, width)."""

from torch import Tensor, nn

from oakgall.networks.layers import conv, stroke_layers
from oakgall.networks.recogniser import Recogniser

# After this many context blocks, features still describe a letter's shape and already know which letter it is.
_SHAPE_BLOCKS = 4


class LetterformNetwork(Recogniser):
    """A recogniser that also says what each frame looks like: (n, width / 4, symbols + marks + features)."""

    def forward(self, strips: Tensor) -> Tensor:
        shapes = self.context[:_SHAPE_BLOCKS](self.strokes(strips))
        return self.read(self.letters[0](self.context[_SHAPE_BLOCKS:](shapes)), shapes)


class PatchNetwork(nn.Module):
    """Gives a logit for each span of years, as (n, spans). Stored models with `spans` have this one."""

    def __init__(self, spans: int) -> None:
        super().__init__()
        self.strokes = nn.Sequential(*stroke_layers())
        self.letters = nn.Sequential(conv(128, 128, stride=(1, 2)), conv(128, 256, kernel=1))
        self.years = nn.Sequential(nn.BatchNorm1d(256), nn.Dropout(0.2), nn.Linear(256, spans))

    def forward(self, patches: Tensor) -> Tensor:
        logits: Tensor = self.years(self.letters(self.strokes(patches)).mean((2, 3)))
        return logits


def build(**shape: int) -> nn.Module:
    return PatchNetwork(**shape) if "spans" in shape else LetterformNetwork(**shape)
