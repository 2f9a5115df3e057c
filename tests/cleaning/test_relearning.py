import pandas as pd

from carwash.cleaning import Rules
from carwash.columns import Column

COLUMNS = {"fuel": Column("fuel", "category")}


def test_a_label_keeps_its_spelling_when_another_becomes_commoner():
    earlier = Rules.learn(pd.DataFrame({"fuel": ["Petrol"] * 5}), COLUMNS)
    later = pd.DataFrame({"fuel": ["Petrol"] * 5 + ["PETROL"] * 50})
    assert set(Rules.learn(later, COLUMNS).apply(later).frame["fuel"]) == {"PETROL"}
    assert set(Rules.learn(later, COLUMNS, earlier).apply(later).frame["fuel"]) == {"Petrol"}
