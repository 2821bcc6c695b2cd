"""Plain convolutions with batch norm: they fold into one operation on export and run well on every back end."""

from torch import Tensor, nn

Pair = int | tuple[int, int]


def conv(inputs: int, outputs: int, kernel: int = 3, stride: Pair = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + change


def stroke_layers() -> list[nn.Module]:
    """Strips (n, 1, 48, width) to features (n, 128, 3, width / 4).

    Every network that reads strips begins with these as `strokes`, so one can start from another's weights.
    """
    return [
        conv(1, 32, kernel=4, stride=2),
        conv(32, 64, stride=2),
        conv(64, 64),
        conv(64, 96, stride=(2, 1)),
        conv(96, 96),
        conv(96, 128, stride=(2, 1)),
    ]
