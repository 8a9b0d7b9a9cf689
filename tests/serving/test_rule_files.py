import io
from pathlib import Path

import pandas as pd
import pytest

import recexp
from tests.helpers import cli
from tests.serving.helpers import lists_in

ITEMS = ["007", "12", "A-1", "b2", "c3"]  # the most popular first


def popular(items=ITEMS, **names):
    rows = [(f"u{user}", item) for k, item in enumerate(items) for user in range(len(items) - k)]
    frame = pd.DataFrame(rows, columns=[names.get("user", "user"), names.get("item", "item")])
    return recexp.algorithm("Popular").fit(recexp.load_ratings(frame, columns=names))


def listed_with(text, argument="exclude", model=None):
    Path("rule.csv").write_bytes(text.encode())
    return lists_in((model or popular()).recommend(["u0", "u1"], seen="allow", **{argument: "rule.csv"}))


@pytest.mark.parametrize(
    "text",
    [
        "007\nb2\n",
        "007\r\nb2",
        '\ufeff"007"\n\n  b2 \n007\n',
        "007,,\nb2,,\n,,\n",
        "# out of stock, 12 May\n007\nb2\n",
        "item\n007\nb2\n",
        "item,\n007,\nb2,\n",
        "Our own heading\n007\nb2\nnot yet sold\n",
        "name;SKU;left\nTea, green;007;0\nMilk;b2;0\n",
        "item,reason\nb2,sold out\n007,recalled\n",
        "Stock report\n\nproduct_id\tprice\n007\t1.5\nb2\t2\n",
        '{"item": "007"}\n{"item": "b2"}\n',
    ],
)
def test_a_rule_for_everyone_as_people_write_it(text):
    assert listed_with(text) == dict.fromkeys(["u0", "u1"], ["12", "A-1", "c3"])  # noqa: RUF024
    assert listed_with(text, "only") == dict.fromkeys(["u0", "u1"], ["007", "b2"])  # noqa: RUF024


@pytest.mark.parametrize("text", ["user,item\nu0,007\nu0,12\nu1,c3\n", "sku;customer_id\n007;u0\nc3;u1\n12;u0\nnew;u1"])
def test_a_rule_per_user(text):
    assert listed_with(text) == {"u0": ITEMS[2:], "u1": ITEMS[:4]}
    assert listed_with(text, "only") == {"u0": ITEMS[:2], "u1": ["c3"]}


def test_a_rule_may_have_the_column_names_of_the_training_file():
    assert listed_with("what,who\nc3,u1\n", "only", popular(user="who", item="what")) == {"u1": ["c3"]}


def test_ids_with_spaces_and_commas_stay_whole():
    model = popular(["Alien", "Good, Bad and Ugly", "Star Wars", "Heat"])
    assert listed_with("Good, Bad and Ugly\nStar Wars\nAlien 3\n", model=model)["u0"] == ["Alien", "Heat"]


@pytest.mark.parametrize("text", ["", "\n\n", "item\n", "user,item\n", "\ufeff", "never sold\n"])
def test_a_file_without_known_items_excludes_nothing_and_cannot_be_an_allow_list(text):
    assert listed_with(text)["u0"] == ITEMS
    with pytest.raises(recexp.InputError, match=r"rule\.csv: names no item that the model knows"):
        listed_with(text, "only")


@pytest.mark.parametrize("argument", ["only", "exclude"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("12\n7\n", "line 2: the model has no item '7', but it has '007'"),
        ("item\nb2\n12.0\n", "line 3: the model has no item '12.0', but it has '12'"),
        ("a-1\n", "line 1: the model has no item 'a-1', but it has 'A-1'"),
        ("u0,12\nu1,b2\n", "line 1: 'u0,12' is no item of the model, and seems to have several fields"),
        ("itme,left\n12,3\n", "line 2: '12,3' is no item of the model"),
        ("12, b2, c3\n", "line 1: '12, b2, c3' is no item of the model"),
        ("usr,item\nu0,12\n", "the column 'usr' may hold users"),
        ("user_id\n12\n", "has the column 'user_id' only"),
        ("user,item\nu0,\nu1,\n", "line 2: the item is empty, here and in every other row"),
        ("user,item\n,12\n", "line 2: the user is empty"),
    ],
)
def test_a_misspelt_file_is_refused(text, message, argument):
    with pytest.raises(recexp.InputError, match=message):
        listed_with(text, argument)


def test_a_huge_file_is_read_and_its_unknown_ids_are_counted():
    Path("huge.txt").write_text("".join(f"new{k}\n" for k in range(300_000)) + "b2\n")
    listed = popular().recommend(basket=[], only="huge.txt")
    assert listed["item"].tolist() == ["b2"]
    assert "huge.txt: 300,000 id(s) that the model does not know, such as 'new0'" in listed.attrs["notes"]


def test_the_command_takes_several_files_and_overwrites_none_of_them():
    recexp.save_model(popular(), "m.model")
    Path("stock.txt").write_text("007\n12\nA-1\nb2\n", "utf-16")
    Path("gone.txt").write_text("12\n")
    Path("own.csv").write_text("user,item\nu0,007\n")
    command = ["recommend", "m.model", "--user", "u0", "--seen", "allow", "--only", "stock.txt"]
    command += ["--exclude", "gone.txt", "--exclude", "own.csv"]
    assert "--set only.KEY=VALUE" in cli(*command, status=2).stderr
    command += ["--set", "only.encoding=utf-16"]
    assert pd.read_csv(io.StringIO(cli(*command).stdout))["item"].tolist() == ["A-1", "b2"]
    assert "also an input" in cli(*command, "--out", "gone.txt", "--force", status=2).stderr


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("SKU,On Hand\n007,0\nb2,3\n", ["rule.csv: every row counts, whatever it has under 'On Hand'"]),
        ("item,\n007,\nb2,\n", []),
        ("user,item\nu0,007\n", []),
    ],
)
def test_a_column_that_is_ignored_is_named(text, notes):
    Path("rule.csv").write_text(text)
    assert popular().recommend(["u0"], top=1, seen="allow", only="rule.csv").attrs["notes"] == notes
