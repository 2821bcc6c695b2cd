"""An edition's text as a medieval scribe might have written it, and as the recogniser would then read it.

Editions are plentiful and letter-for-letter transcriptions few, so a language model gains by learning from both.
"""

import re
import unicodedata
from collections.abc import Iterator
from random import Random

_EDITORS_SIGNS = re.compile("[\\d\\[\\]()<>\"'\u2019`«»*_\u0300-\u0302\u0308-]")
_ONE_FORM = str.maketrans("vVjJ,;:!?", "uUiI.....")
_SPELLINGS = [(re.compile("[ao]e(?=\\w)|ae"), "e", 0.65), (re.compile("\\."), "", 0.55)]
# Each with how often a scribe who abbreviates heavily uses it.
_ABBREVIATIONS = [
    (re.compile(pattern), sign, share)
    for pattern, sign, share in (
        (r"\bet?\b", "⁊", 0.9),
        (r"\best(?= |$)", "e\u0303", 0.2),
        (r"\bquod\b", "qđ", 0.8),
        (r"(?<=[ao])rum\b", "ꝵ", 0.8),
        (r"\bp[ae]r|(?<=\w)per", "ꝑ", 0.8),
        (r"\bpro", "ꝓ", 0.8),
        (r"\bpre", "p\u033e", 0.6),
        (r"\bco[mn](?=[^aeiou\W])", "ꝯ", 0.5),
        (r"(?<=\w[^aeiou\W])us\b", "ꝰ", 0.6),
        (r"(?<=\wt)ur\b", "\u1dd1", 0.6),
        (r"\bque", "q\u0303", 0.5),
        (r"(?<=q)ui|(?<=[cgpt])ri", "\u0365", 0.5),
        (r"(?<=q)ua|(?<=[cgpt])ra", "\u0363", 0.4),
        (r"(?<=[bcmtu])er", "\u033e", 0.5),
        (r"(?<=[aeiou])(m\b|[mn](?=[^aeiouy\W]))", "\u0303", 0.7),
    )
]
_WORDS_A_PASSAGE = 60
_LETTERS_A_LINE = (28, 70)
_BREAKS_WITHIN_WORDS = 0.5


def scribal_lines(edition: str) -> Iterator[str]:
    """Each passage is abbreviated more or less, and broken into lines at the margin, often within a word."""
    random = Random(0)
    words = _EDITORS_SIGNS.sub("", unicodedata.normalize("NFD", edition)).translate(_ONE_FORM).split()
    for start in range(0, len(words), _WORDS_A_PASSAGE):
        text, haste = " ".join(words[start : start + _WORDS_A_PASSAGE]), random.random()
        for pattern, spelling, share in _SPELLINGS:
            text = _sometimes(text, pattern, spelling, share, random)
        for pattern, sign, share in _ABBREVIATIONS:
            text = _sometimes(text, pattern, sign, share * haste, random)
        ending = r"(?=[^\W\daeiou][aeiou]| |$)" if random.random() < _BREAKS_WITHIN_WORDS else "(?= |$)"
        yield from re.findall(f".{{1,{random.randint(*_LETTERS_A_LINE)}}}{ending}", text)


def _sometimes(text: str, pattern: re.Pattern[str], replacement: str, share: float, random: Random) -> str:
    return pattern.sub(lambda match: replacement if random.random() < share else match[0], text)
