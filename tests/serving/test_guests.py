import io
from pathlib import Path

import pandas as pd
import pytest

import recexp
from tests.helpers import cli, random_frame
from tests.serving.helpers import lists_in


@pytest.fixture
def log():
    """The users whose ids end in 0 are guests, with one session each."""
    frame = random_frame(users=70, items=40, ratings=900).astype({"user": str})
    return frame.assign(session=frame["user"], user=frame["user"].mask(frame["user"].str.endswith("0"), ""))


def fitted_on(log, name):
    return recexp.algorithm(name).fit(recexp.load_ratings(log, columns={"session": "session"}))


@pytest.mark.parametrize("name", ["ItemKNN", "Baseline"])
@pytest.mark.parametrize("with_new_rows", [False, True])
def test_leaving_out_guests_changes_no_other_list(log, name, with_new_rows):
    model, arguments = fitted_on(log[:600], name), {"ratings": log[600:]} if with_new_rows else {}
    everyone = lists_in(model.recommend(**arguments))
    customers = {user: items for user, items in everyone.items() if not user.startswith("session:")}
    assert 0 < len(customers) < len(everyone)
    assert lists_in(model.recommend(guests=False, **arguments)) == customers


def test_the_count_of_earlier_rows_is_of_the_users_who_get_a_list(log):
    earlier, new = log[:600], log[600:]
    model = fitted_on(earlier, "ItemKNN")
    of_returning = earlier[earlier["session"].isin(new["session"])]
    of_customers = of_returning[of_returning["user"] != ""]
    assert len(of_customers) < len(of_returning)
    assert model.recommend(ratings=new).attrs["earlier_ratings"] == len(of_returning)
    assert model.recommend(ratings=new, guests=False).attrs["earlier_ratings"] == len(of_customers)
    assert model.recommend().attrs["earlier_ratings"] == 0


def test_the_command_leaves_out_guests_and_refuses_to_leave_out_everyone(log):
    model = fitted_on(log, "ItemKNN")
    recexp.save_model(model, Path("shop.model"))
    printed = pd.read_csv(io.StringIO(cli("recommend", "shop.model", "--no-guests").stdout), dtype=str)
    assert lists_in(printed) == lists_in(model.recommend(guests=False))
    guest = next(user for user in model.train.user_ids if user.startswith("session:"))
    assert "are guests" in cli("recommend", "shop.model", "--no-guests", "--user", guest, status=2).stderr
