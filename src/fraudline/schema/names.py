"""The words in a column's name, whatever its style: `nameOrig`, `NAME_ORIG`, `Name orig`, `nameorig`."""

import re
from functools import lru_cache

from fraudline.schema.vocabulary import KNOWN

_WORD = re.compile(r"[A-Z]+s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_ENDS_LIKE_AN_ID = re.compile(
    r"(.*(paid|valid|oid|fluid|liquid|grid|brid|rapid|solid|covid|turkey|hockey)|[abklm]id|.*[aeiou]key)"
)
# Other short words turn up inside longer ones too often to split on.
_SHORT_PARTS = {"id", "is", "tx", "ip", "no", "nr", "cc", "dt", "at", "cd"}
_LONGEST_GLUED = 60


@lru_cache(maxsize=4096)
def words_in(name: str) -> tuple[str, ...]:
    found = _WORD.findall(name.lower() if name.isupper() else name)
    return tuple(part for word in found for part in _unglued(word.lower()))


def _unglued(word: str) -> list[str]:
    if word in KNOWN or len(word) > _LONGEST_GLUED:
        return [word]
    # The fewest known words that spell each start of the word.
    splits: dict[int, list[str]] = {0: []}
    for end in range(2, len(word) + 1):
        options = [
            [*parts, part]
            for start, parts in splits.items()
            if (part := word[start:end]) in KNOWN and (len(part) > 2 or part in _SHORT_PARTS)
        ]
        if options:
            splits[end] = min(options, key=len)
    if len(word) in splits:
        return splits[len(word)]
    if (match := re.fullmatch("(..+)(id|key)", word)) and not _ENDS_LIKE_AN_ID.fullmatch(word):
        return list(match.groups())
    return [word]
