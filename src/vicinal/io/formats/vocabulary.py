"""Everyday words in column names. They are one piece of evidence on a header, and on what its ids are."""

import re

_PEOPLE = """user customer client account person people member author actor player student patient employee
    buyer seller teacher voter"""
_THINGS = """product item sku asin movie film book song track album artist game app shop store merchant
    vendor business restaurant hotel place device card address page site url paper article post tweet video
    comment question order invoice group club team company firm organization project repo course venue event
    tag topic category gene protein drug disease city country airport station server host"""
# Parts that a node plays beside another of its own kind.
_ROLES = """source target src dst dest destination orig origin from to start end head tail left right first
    second other node vertex friend contact peer partner neighbor neighbour parent child manager boss
    supervisor mentor sender receiver recipient payer payee caller callee follower followee following
    followed citing cited reference referrer subject object reply in out next previous prev ego alter
    von nach"""
_OTHERS = """id ids name names key code symbol identifier index label class type kind status title text
    value weight score count amount date time timestamp year description"""
PEOPLE, THINGS, ROLES = (set(words.split()) for words in (_PEOPLE, _THINGS, _ROLES))
_ALL = PEOPLE | THINGS | ROLES | set(_OTHERS.split())


def words_in(name: str) -> set[str]:
    """Return {"user", "id"} for "userId", "User ID", "users_id2" and "userid"."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    stems = ((word, word.removesuffix("s"), word.removesuffix("id")) for word in words)
    return {next((stem for stem in each if stem in _ALL), each[0]) for each in stems}


def is_column_name(cell: str) -> bool:
    return bool(words_in(cell) & _ALL)


def names_a_kind(name: str) -> bool:
    return bool(words_in(name) & (PEOPLE | THINGS | {"node", "vertex"}))
