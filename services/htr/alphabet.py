"""The recogniser's symbols: NFD code points, so that an accent or other mark is learnt once for all letters."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from oakgall.bidi import mirror_line
from oakgall.page import plain

# Symbol 0 is CTC's blank, and symbol 1 is always the space.
BLANK, SPACE = 0, 1
COLUMNS_A_FRAME = 4
# After the symbols, a network may have a logit for each of these.
MARKS = (IS_PRINTED, IS_FOREIGN) = range(2)
_BASIC = " " + string.ascii_letters + string.digits + "!\"&'()*+,-./:;=?[]"


# Corpora differ in these by their transcribers' keyboards, not by what is on the page.
_ONE_CONVENTION = str.maketrans("“”„‘‐‑–ſӓӧӒ\u00a0", '"""\'---säöÄ ', "\u00ad\u200b\u200e\u200f\ufeff")
_UNREAD = re.compile(r"(^| )XXX( |$)|~~|__")


def training_text(transcription: str) -> str:
    """What the network should read, from left to right; nothing if the transcriber could not read the line either."""
    if _UNREAD.search(transcription):
        return ""
    text = plain(transcription.replace(" ..... ", " ").translate(_ONE_CONVENTION))
    return mirror_line(unicodedata.normalize("NFD", text))


def extend(alphabet: str, texts: Iterable[str]) -> str:
    """Append the symbols that the texts need. In a large corpus the rarest are typing errors and are left out."""
    counts = Counter("".join(texts))
    least = 1 + counts.total() // 300_000
    known = alphabet or _BASIC
    return known + "".join(sorted(each for each, count in counts.items() if count >= least and each not in known))


class Alphabet:
    def __init__(self, letters: str) -> None:
        self.letters = letters
        self._symbols = {letter: symbol for symbol, letter in enumerate(letters, 1)}

    def __len__(self) -> int:
        return len(self.letters) + 1

    def encode(self, text: str) -> list[int]:
        return [self._symbols[letter] for letter in text if letter in self._symbols]

    def decode(self, symbols: Sequence[int]) -> str:
        """Still decomposed, and from left to right."""
        return "".join(self.letters[symbol - 1] for symbol in symbols)
