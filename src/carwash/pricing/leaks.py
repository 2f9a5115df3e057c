from collections.abc import Collection

import pandas as pd

from carwash.columns import Catalogue


def find_leaks(rows: pd.DataFrame, columns: Catalogue, allow: Collection[str] = ()) -> dict[str, str]:
    money = [name for name, column in columns.items() if column.role in ("money", "price") and name not in allow]
    return dict.fromkeys(money, "It is a sum of money that may follow from the price.")
