"""Text as a search sees it: without case, accents or punctuation."""

import unicodedata
from functools import lru_cache

HYPHENS = "-¬=⸗‐‑–\N{SOFT HYPHEN}"
# Letters that Unicode does not take apart, and editorial marks, which stand inside words.
_SPELLED_OUT = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "ʼ": " "} | dict.fromkeys("^<>⟦⟧", "")
)
# Signs that stand for a word.
_WORD_SIGNS = "&⁊"


@lru_cache(maxsize=4096)
def fold_letter(letter: str) -> str:
    """Nothing for a mark, and a space for whatever parts words."""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", letter).casefold()).translate(_SPELLED_OUT)
    kept = (part for part in parts if unicodedata.category(part) not in ("Mn", "Mc", "Me", "Cf"))
    return "".join(
        part if part.isalnum() or part in _WORD_SIGNS or unicodedata.category(part) == "Co" else " " for part in kept
    )


def fold(text: str) -> str:
    return " ".join("".join(map(fold_letter, text)).split())
