"""Finding words in imperfect readings. These modules compute; `collections` stores."""
