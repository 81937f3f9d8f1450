"""Which characters act or hide, read from Python's Unicode database rather than from a list of ranges."""

import unicodedata

_EXPLICIT_BIDI = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}

FLAGS = [
    "\N{WAVING BLACK FLAG}"
    + "".join(unicodedata.lookup(f"TAG LATIN SMALL LETTER {letter}") for letter in region)
    + "\N{CANCEL TAG}"
    for region in ("GBENG", "GBSCT", "GBWLS")
]


def is_hidden(character):
    return character not in "\t\n" and (
        unicodedata.category(character) in ("Cc", "Cs")
        or unicodedata.bidirectional(character) in _EXPLICIT_BIDI
        or ord(character) >> 7 == 0xE0000 >> 7  # the Tags block, assigned or not
    )


def hidden_in(text):
    """The characters of `text` that a model or a terminal must not be given."""
    for honest in (*FLAGS, "\r\n"):
        text = text.replace(honest, " ")
    return list(filter(is_hidden, text))
