"""The dating network."""

from torch import Tensor, nn

from oakgall.networks.layers import conv, stroke_layers


class DatingNetwork(nn.Module):
    """Patches of bare ink (n, 1, 48, width) to a logit for each span of years (n, spans)."""

    def __init__(self, spans: int) -> None:
        super().__init__()
        self.strokes = nn.Sequential(*stroke_layers())
        self.letters = nn.Sequential(conv(128, 128, stride=(1, 2)), conv(128, 256, kernel=1))
        self.years = nn.Sequential(nn.BatchNorm1d(256), nn.Dropout(0.2), nn.Linear(256, spans))

    def forward(self, patches: Tensor) -> Tensor:
        logits: Tensor = self.years(self.letters(self.strokes(patches)).mean((2, 3)))
        return logits
