"""Render pages and lines whose truth is known, from any text and fonts: for training, tests and the sample."""

from oakgall.synth.pages import SAMPLE_TEXT, render_page, sample_page
from oakgall.synth.style import Style

__all__ = ["SAMPLE_TEXT", "Style", "render_page", "sample_page"]
