"""The steps of cleaning that event logs need: absent ids, guests, kinds of event and amounts."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np

from recexp.core.errors import SettingError
from recexp.data.ratings import Ratings, canonical_ids
from recexp.data.read.cells import EMPTY
from recexp.data.read.options import as_yaml
from recexp.data.read.table import Table

GUEST = "session:"  # starts a guest's id, so that session 7 is not user 7
MOST_KINDS_SHOWN = 20
SPELLINGS_OF_NOTHING = sorted({form for word in EMPTY - {""} for form in (word, word.upper(), word.title(), "NaN")})


@dataclass(frozen=True)
class RowCounts:
    """What became of a file's rows, before repeats were merged. A row that was left out counts for one cause."""

    kept: int
    by_kind: dict[str, int] = field(default_factory=dict)  # of all rows, the commonest kind first
    guests: int = 0
    absent_ids: int = 0
    other_kinds: int = 0
    returns: int = 0
    unused_session: str | None = None  # the name of a column that could stand in for absent users

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.kept + other.kept,
            dict((Counter(self.by_kind) + Counter(other.by_kind)).most_common()),
            self.guests + other.guests,
            self.absent_ids + other.absent_ids,
            self.other_kinds + other.other_kinds,
            self.returns + other.returns,
            self.unused_session,
        )


def with_ids(table: Table, absent: Sequence[str] | None) -> Table:
    """The rows that have an item, and a user or a session."""
    lacks_user = _lacks_user(table, absent)
    if "session" in table.columns and lacks_user.any():
        lacks_user[lacks_user.copy()] = table.only(lacks_user).is_absent("session", absent)
    lacks_item = table.is_absent("item", absent) & ~lacks_user
    for words, lacks in (("a user", lacks_user), ("an item", lacks_item)):
        if lacks.any():
            note = f"{lacks.sum():,} row(s) without {words} left out, such as {table.place(int(lacks.argmax()))}"
            if lacks is lacks_user and table.unused_session:
                note += f"; to keep them as guests, add `session: {as_yaml(table.unused_session)}` to `columns`"
            table.notes.append(note)
    return table.only(~(lacks_user | lacks_item))


def users(table: Table, absent: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray, int]:
    """As `Table.ids`, with a row's session where it has no user; and the number of such rows."""
    if "session" not in table.columns or not (is_guest := _lacks_user(table, absent)).any():
        return *table.ids("user"), 0
    session, session_ids = table.only(is_guest).ids("session")
    table.notes.append(f"{len(session):,} row(s) without a user are kept as {len(session_ids):,} guest(s), by session")
    if is_guest.all():
        return session, GUEST + session_ids, len(session)

    members = table.only(~is_guest)
    member, member_ids = members.ids("user")
    start = bisect_left(member_ids, GUEST)  # where the guests come in text order
    if start < len(member_ids) and member_ids[start].startswith(GUEST):
        problem = f"the user {member_ids[start]!r} could be mistaken for a guest, whose ids start with {GUEST!r}."
        raise members.refuse(int((member == start).argmax()), f"{problem} Rename such users.")
    user = np.empty(len(is_guest), np.int32)
    user[is_guest] = start + session
    user[~is_guest] = np.where(member < start, member, member + len(session_ids))
    return user, np.concatenate([member_ids[:start], GUEST + session_ids, member_ids[start:]]), len(session)


def _lacks_user(table: Table, absent: Sequence[str] | None) -> np.ndarray:
    return table.is_absent("user", absent) if "user" in table.columns else np.ones(table.n_rows, bool)


def notes_on_words_for_nothing(ratings: Ratings) -> Iterator[str]:
    """Among ids that are words, `NULL` may be one. It is suspect in a log, and wherever it has many rows."""
    for side, counts in (("user", ratings.user_counts), ("item", ratings.item_counts)):
        ids = ratings.ids_of(side)
        for word in SPELLINGS_OF_NOTHING:
            k = bisect_left(ids, word)
            if k < len(ids) and ids[k] == word and (not ratings.has_ratings or counts[k] > 2 * counts.mean()):
                yield (
                    f"{word!r} is read as an id: the {side} of {counts[k]:,} row(s). If it stands for no {side}, set "
                    f"`absent: {as_yaml([word])}`"
                )


def count_kinds(table: Table) -> dict[str, int]:
    """Spellings that differ in letter case are one kind."""
    if "event" not in table.columns:
        return {}
    codes, texts = table.texts("event")
    spelling: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in zip(texts.to_pylist(), np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        counts[spelling.setdefault(_kind(text), text.strip())] += count
    return {kind: count for kind, count in counts.most_common() if count}


def kinds_in_words(counts: Mapping[str, int]) -> str:
    shown = [f"{kind or '(empty)'} {count:,}" for kind, count in list(counts.items())[:MOST_KINDS_SHOWN]]
    more = len(counts) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more kinds" if more else "")


def of_chosen_kinds(table: Table, events: Mapping[str, float] | None) -> Table:
    """The rows whose kind of event has a weight above 0. Without `events`, all kinds count."""
    if not events:
        if len(kinds := count_kinds(table)) > 1:
            table.notes.append(f"all {len(kinds):,} kinds of event count alike; `events` chooses and weighs them")
        return table
    in_file = {_kind(text) for text in table.texts("event")[1].to_pylist()}
    unlisted = sorted(in_file - set(map(_kind, events)))
    for kind in (kind for kind in events if _kind(kind) not in in_file):
        if close := get_close_matches(_kind(kind), unlisted, n=1, cutoff=0.8):
            raise SettingError(f"{table.source} has no event {kind!r}. Did you mean {close[0]!r}?", "events", kind)
        table.notes.append(f"no row has the event {kind!r}")
    is_chosen = _weights(table, events) > 0
    if not is_chosen.all():
        others = count_kinds(table.only(~is_chosen))
        table.notes.append(f"{sum(others.values()):,} row(s) of other kinds left out: {kinds_in_words(others)}")
    return table.only(is_chosen)


def amounts(table: Table, events: Mapping[str, float] | None) -> tuple[Table, np.ndarray | None, int]:
    """The rows with a positive amount; their amounts, times their kinds' weights; and the number of returns."""
    if "amount" not in table.columns:
        return table, _weights(table, events) if events else None, 0
    amount = table.numbers("amount")
    if "event" in table.columns:
        amount[np.isnan(amount)] = 1  # a purchase has a quantity, and a view has none
    # How often or how long is no rating: a few heavy users would decide every mean.
    table.notes.append("the amounts are not ratings: they only say how much each interaction counts")
    is_positive, returns = amount > 0, np.count_nonzero(amount < 0)
    if returns:
        table.notes.append(f"{returns:,} return(s) left out: rows with a negative amount")
    if without := np.count_nonzero(~is_positive) - returns:
        table.notes.append(f"{without:,} row(s) without a positive amount left out")
    if events:
        amount *= _weights(table, events)
    return table.only(is_positive), amount[is_positive], int(returns)


def _weights(table: Table, events: Mapping[str, float]) -> np.ndarray:
    codes, texts = table.texts("event")
    weights = {_kind(kind): weight for kind, weight in events.items()}
    return np.array([weights.get(_kind(text), 0) for text in texts.to_pylist()], np.float64)[codes]


def _kind(text: str) -> str:
    return canonical_ids([text])[0].casefold()
