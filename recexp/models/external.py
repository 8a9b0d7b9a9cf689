"""Another tool's model, of which recexp sees only the answers. `experiment/external.py` reads them."""

from pydantic import Field

from recexp.core.errors import InputError
from recexp.data.ratings import Ratings
from recexp.models.rating import Model, Params


class ExternalParams(Params):
    path: str = Field(min_length=1, description="its answers for test.csv; may hold {fold}")
    validation_path: str | None = Field(None, description="its answers for validation.csv, after learning fit.csv")


class External(Model):
    """Another tool's predictions or lists for the folds that `recexp split` wrote."""

    Params = ExternalParams
    is_tunable = False
    needs_ratings = False

    def learn(self, train: Ratings) -> None:
        raise InputError("External only scores another tool's files, in a spec. It cannot be fitted.")
