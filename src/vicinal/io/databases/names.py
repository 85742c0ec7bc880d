"""What the names of tables and columns suggest about keys, links and times."""

import re
from functools import lru_cache

from vicinal.io.formats import vocabulary


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_REMEMBERED = 8192  # each column is held against each table
_ID_WORDS = _set("id key uuid guid fk pk sk")
_CODE_WORDS = _set("no nr num nbr number code cd ref")
_AMOUNTS = _set("n num count cnt total sum avg mean max min per ha is")
_TABLE_DRESSING = _set("tbl table dim fact fct stg raw data dataset master list info public dbo")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman", "indices": "index"}

STAFF = _set("employee staff agent rep salesperson salesrep salesman clerk cashier worker manager")
PEOPLE = STAFF | vocabulary.PEOPLE | _set("driver trader subscriber borrower guest contact owner profile")
THINGS = frozenset(vocabulary.THINGS) | _set("supplier branch warehouse department region office status type")
# Parts played by another row of the same table, by a person, and by a row of any table.
SELF_ROLES = _set(
    """parent manager mgr boss supervisor superior mentor report reply referrer referred invited inviter
    sponsor previous prev next predecessor successor duplicate father mother spouse"""
)
PERSON_ROLES = _set(
    """by owner author creator editor assignee assigned reporter reviewer approver buyer seller payer payee
    sender receiver recipient caller callee follower followee followed friend host guest winner loser rater
    ratee lender borrower manager rep agent"""
)
ENDS = frozenset(vocabulary.ROLES) - _set("in out first second other subject object") | _set("home away")

EVENTS = _set(
    """order invoice race match game transaction txn payment purchase sale visit session trip ride flight
    shipment delivery booking rental receipt encounter admission transfer call event basket checkout bill"""
)
_RECORDS = _set("log audit history note message weather calendar holiday setting")
_BIRTHS = _set("birth birthdate birthday dob born bday founded established built")
_SIGNUPS = _set(
    """signup sign signed join joined register registered registration hire hired open opened enrolled since
    launch launched release released first"""
)
_LATER = re.compile(
    r"(clos|updat|modif|chang|edit|expir|ship|deliver|resol|cancel|delet|return|refund|finish|complet|confirm"
    r"|approv|churn|terminat|requir|settl|discharg|renew|matur|repa|estimat|expect|schedul|last|latest).*"
    r"|due|end|ended|ending|until|paid|death|died|dod|deadline|left|next|stop|stopped"
)
_TIME_WORDS = _set("date time timestamp datetime ts dt day epoch unix unixtime at on utc when t")
_CREATED = _set("created creation create inserted insert")
_BEGUN = _SIGNUPS | _set("start started begin placed purchase purchased posted sent issued occurred event")


@lru_cache(_REMEMBERED)
def words(name: str) -> tuple[str, ...]:
    """Return ("owner", "user", "id") for "OwnerUserId" and "owner_users_id"."""
    found = re.findall(r"[A-Z]+s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)
    return tuple(part for word in found for part in _unglued(_singular(word.casefold())))


def _singular(word: str) -> str:
    if re.search(r"(ss|us|is)$", word) or len(word) < 3:
        return word
    return _IRREGULAR.get(word) or re.sub(r"(?<=ss|sh|ch|us)es$|(?<=x)es$|s$", "", word)


def _unglued(word: str) -> tuple[str, ...]:
    """Split "customerid" and "orderdate", as databases that fold case write them, but not "paid"."""
    glued = re.fullmatch(r"(.{3,}?)(uuid|id|key|number|code|date|timestamp)", word)
    glued = glued or re.fullmatch(r"(reports|reply|.{3,}ed)(to|by)", word)
    if not glued or re.search(
        r"(pa|val|liqu|hybr|andro|sol|rap|hum|flu|cov|gr)id$|(up|candi|man)date$", word
    ):
        return (word,)
    return _singular(glued[1]), glued[2]


@lru_cache(_REMEMBERED)
def squashed(parts: tuple[str, ...]) -> str:
    """Join words so that "movies" meets "movie", "categories" "category", and "warehouses" "warehouse"."""
    return "".join(re.sub(r"(ie|y)$", "i", word).removesuffix("e") for word in parts)


@lru_cache(_REMEMBERED)
def table_words(table: str) -> tuple[str, ...]:
    own = words(table.rpartition(".")[2])
    return tuple(word for word in own if word not in _TABLE_DRESSING) or own


@lru_cache(_REMEMBERED)
def stem(column: str) -> tuple[str, ...]:
    """Return what a column of ids is about: ("customer",) for "customer_no" and "id_customer"."""
    own = words(column)
    kept = tuple(word for word in own if word not in _ID_WORDS)
    return kept[:-1] if kept == own and own[-1:] and own[-1] in _CODE_WORDS else kept


def says_id(column: str) -> bool:
    own = words(column)
    return bool(_ID_WORDS & {*own[:1], *own[-2:]}) and not is_amount(column)


@lru_cache(_REMEMBERED)
def may_be_id(column: str) -> bool:
    return stem(column) != words(column) and not is_amount(column)


@lru_cache(_REMEMBERED)
def is_amount(column: str) -> bool:
    own = words(column)
    return (
        len(own) > 1
        and own[-1] not in _ID_WORDS
        and (own[0] in _AMOUNTS or own[-1] in _AMOUNTS - _CODE_WORDS)
    )


def holds_codes(column: str) -> bool:
    """Say whether numbers under this name are no amounts: "account_no", but not "round_no"."""
    own = words(column)
    is_of_a_thing = own[-2:-1] and own[-2] in (PEOPLE | THINGS) - EVENTS
    is_code = len(own) > 1 and (own[-1] in ("code", "cd", "ref") or is_of_a_thing)
    return may_be_id(column) and bool(is_code or (says_id(column) and own != ("key",)))


@lru_cache(_REMEMBERED)
def closeness(column: str, table: str) -> int:
    """Say how plainly a column names a table: 3 in full, 2 in a role, 1 in short, 0 not at all."""
    own, other = stem(column), table_words(table)
    if not own or not other or is_amount(column):
        return 0
    is_plural = not may_be_id(column) and column.casefold().endswith("s") and own[-1][-1] != "s"
    if is_plural:  # "orders" counts them
        return 0
    if squashed(own) == squashed(other):
        return 3
    named = tuple(word for word in own if not (word.isdigit() or len(word) == 1 or word in ENDS)) or own
    is_glued = may_be_id(column) and len(name := squashed(other)) > 3 and squashed(own).endswith(name)
    if is_glued or squashed(other) in (squashed(own[-len(other) :]), squashed(named)):
        return 2
    return int(may_be_id(column) and any(_shortens(named[-1], word) for word in (other[-1], "".join(other))))


def _shortens(short: str, word: str) -> bool:
    """Accept "cust" for "customer", "acct" for "account" and "qualify" for "qualifying"."""
    if len(short) < 3 or (short != word and short in PEOPLE | THINGS | EVENTS):
        return False
    drops_vowels = not re.search("[aeiou]", short[1:]) or short == "dept"
    return word.startswith(short) or (drops_vowels and bool(re.match(".*".join(short), word)))


def is_entity(table: str) -> bool:
    """Say whether a table is named after things of its own, as "stores" is and "user_details" is not."""
    return bool({*table_words(table)[-1:]} & (PEOPLE | THINGS | EVENTS | _RECORDS) - {"profile"})


def is_birth(column: str) -> bool:
    return bool(_BIRTHS & {*words(column)})


def is_signup(column: str) -> bool:
    return bool(_SIGNUPS & {*words(column)})


def comes_later(column: str, table: str) -> bool:
    """Say whether a date is of something that befalls a row: an order's "shipped_at", not a shipment's."""
    own = table_words(table)[-1:]
    later = [word.replace("paid", "paym") for word in words(column) if _LATER.fullmatch(word)]
    return any(not (own and own[0].startswith(word[:4])) for word in later)


def time_rank(column: str, table: str) -> int:
    """Say how plainly a date is that of its row, from 3 for "created_at" down to 0."""
    own = tuple(word for word in words(column) if word not in _TIME_WORDS)
    if own and {*own} <= _CREATED | {*table_words(table)} and _CREATED & {*own}:
        return 3
    if not own or (len(own) == 1 and any(word[:4] == own[0][:4] for word in table_words(table))):
        return 2
    return int(bool((_BEGUN | _CREATED) & {*own}))


def may_be_time(column: str) -> bool:
    own = {*words(column)}
    return "date" in own or (bool((_TIME_WORDS | _CREATED) & own) and not says_id(column))


def may_count_time(column: str, table: str, is_child: bool) -> bool:
    """Say whether a column that holds no dates is named as a row's time. A year may just describe a thing."""
    own = {*words(column)} - _TIME_WORDS
    if own and own <= _set("year season month week quarter"):
        return is_child
    return own in ({"step"}, {"timestep"}, {"period"}) or (
        may_be_time(column) and time_rank(column, table) > 1
    )
