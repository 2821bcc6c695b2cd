"""How a synthetic page looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Style:
    """The defaults give a clean, upright letter in Pillow's own font."""

    font: Path | None = None
    # For what forms and registers have in print, and for notes added later.
    print_font: Path | None = None
    later_font: Path | None = None
    x_height: int = 16
    line_gap: float = 3.6
    columns: int = 1
    slant: float = 0.0
    skew_degrees: float = 0.0
    unsteadiness: float = 0.0
    # How far the lines bend, in x-heights.
    curl: float = 0.0
    wear: float = 0.2
    margin_note: bool = False
    furniture: bool = False
    size: tuple[int, int] = (1200, 1500)

    @property
    def is_printed(self) -> bool:
        return self.font == self.print_font

    @classmethod
    def drawn(cls, fonts: Sequence[Path], print_fonts: Sequence[Path], random: np.random.Generator) -> "Style":
        def one_of(paths: Sequence[Path]) -> Path | None:
            return paths[int(random.integers(len(paths)))] if paths else None

        columns, print_font = 1 + int(random.random() < 0.15), one_of(print_fonts)
        return cls(
            font=one_of(fonts) or print_font,
            print_font=print_font,
            later_font=one_of(fonts) or print_font,
            x_height=int(random.integers(11, 15 if columns > 1 else 20)),
            line_gap=random.uniform(3.0, 5.2),
            columns=columns,
            slant=random.normal(0.05, 0.2) * (random.random() < 0.6),
            skew_degrees=random.normal(0, 1.0),
            unsteadiness=random.random(),
            curl=random.normal(0, 1.2) * (random.random() < 0.3),
            wear=random.random(),
            margin_note=columns == 1 and random.random() < 0.35,
            furniture=random.random() < 0.7,
        )
