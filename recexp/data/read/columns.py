"""Which column of a table is which."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from recexp.core.errors import InputError, suggest

_NAMES = {
    "user": "user u uid customer reviewer rater member person account profile benutzer usuario utilisateur",
    "item": "item i iid movie film product book isbn asin parentasin business song track anime game recipe "
    "joke artist article imdb artikel",
    "rating": "rating r rate score star stars overall bookrating userrating movierating ratingvalue "
    "reviewscore bewertung",
    "timestamp": "timestamp time ts date datetime unixtime unixreviewtime scrapingtime ratingtimestamp "
    "ratedat createdat ratingdate reviewdate reviewtime datum",
    "truster": "truster trustor source from follower retweeter username user",
    "trustee": "trustee trusted target to followee retweeted retweetedusername retweeteduser friend",
    "count": "count n retweets retweetcount weight trust value",
}
SMALLEST_EPOCH = 1e7
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")

Choice = Mapping[str, str | int]


@dataclass(frozen=True)
class Shape:
    """The columns that a kind of table has, in the order of a file without a header."""

    rows_are: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional


RATINGS = Shape("ratings", ("user", "item", "rating"), ("timestamp",))
PAIRS = Shape("pairs", ("user", "item"), ("timestamp",))
ONE_USERS_RATINGS = Shape("ratings", ("item", "rating"), ("user",))
EDGES = Shape("edges", ("truster", "trustee"), ("count",))


def as_number(cell: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _plain(name: str) -> str:
    """`User-ID` and `user_id:token` are both `user`."""
    letters = re.sub(r"\W|_", "", name.split(":")[0].casefold())
    return re.sub(r"(?<=..)ids?$", "", letters)


def _matches(role: str, header: Sequence[str], chosen: Choice) -> list[int]:
    """The columns named like `role`: only those with the best of its names."""
    wanted = chosen.get(role)
    if isinstance(wanted, str):
        exact = [k for k, name in enumerate(header) if name == wanted]
        return exact or [k for k, name in enumerate(header) if name.casefold() == wanted.casefold()]
    plain = [_plain(name) for name in header]
    best = next((name for name in _NAMES[role].split() if name in plain), None)
    return [k for k, name in enumerate(plain) if name == best]


def count_known_names(row: Sequence[str], shape: Shape, chosen: Choice) -> int:
    """How many of the shape's columns this row names, if it can be a header at all."""
    named = sum(bool(_matches(role, row, chosen)) for role in shape.roles)
    has_number = any(as_number(cell) is not None for cell in row)
    return 0 if has_number and named < 3 else named


def _holds_ratings(sample: Sequence[Sequence[str]], column: int) -> bool:
    numbers = [as_number(row[column]) for row in sample if column < len(row)]
    sizes = [abs(number) for number in numbers if number is not None]
    return bool(sizes) and median(sizes) < SMALLEST_EPOCH


def assign_columns(
    source: str, header: Sequence[str] | None, sample: Sequence[Sequence[str]], shape: Shape, chosen: Choice
) -> tuple[dict[str, int], bool]:
    """The position of each role, and whether any was taken from the order of the columns."""
    width = len(header) if header else max(map(len, sample))
    found = ", ".join(map(repr, header)) if header else f"{width}, with no header"

    def refuse(problem: str, fix: str = "") -> InputError:
        example = ", ".join(f"{role}: {k}" for k, role in enumerate(shape.required, 1))
        fix = fix or f"Say which is which with `columns: {{{example}}}` (names, or positions from 1)."
        return InputError(f"{source}: {problem}. Columns found: {found}. {fix}")

    position: dict[str, int] = {}
    for role in sorted(shape.roles, key=lambda role: role not in chosen):
        wanted = chosen.get(role)
        matches = [wanted - 1] if isinstance(wanted, int) else _matches(role, header or (), chosen)
        free = [k for k in matches if k < width and k not in position.values()]
        if len(free) > 1:
            raise refuse(f"{len(free)} columns could be the {role}")
        if free:
            position[role] = free[0]
        elif wanted is not None:
            fix = suggest(wanted, header) if header and isinstance(wanted, str) and not matches else ""
            raise refuse(f"there is no column {wanted!r} left for the {role}", fix)

    spare = [k for k in range(width) if k not in position.values()]
    missing = [role for role in shape.required if role not in position]
    if header:
        spare = [k for k in spare if _plain(header[k]) not in ("", "index", "unnamed")]
        if missing and len(spare) > len(missing) and (position or len(spare) > len(shape.roles)):
            raise refuse(f"cannot tell which column is the {missing[-1]}")
    elif missing and width > len(shape.required) and _is_row_counter(sample):
        raise refuse("the first column counts the rows, so it may not be an id")
    if len(spare) < len(missing):
        raise refuse(f"no {missing[-1]} column")
    position |= zip(missing, spare, strict=False)
    if "rating" in missing and not _holds_ratings(sample, position["rating"]):
        raise refuse(f"no rating column: column {position['rating'] + 1} holds times or text")
    if not header and len(spare) > len(missing) and not (chosen and not missing):
        for role, column in zip(shape.optional, spare[len(missing) :], strict=False):
            # A test file given as pairs has ratings before its times.
            if shape is PAIRS and _holds_ratings(sample, column):
                column += 1
            if column < width:
                position.setdefault(role, column)
    return position, bool(missing)


def _is_row_counter(sample: Sequence[Sequence[str]]) -> bool:
    firsts = [row[0] for row in sample]
    return len(firsts) >= 20 and firsts == [str(k) for k in range(len(firsts))]
