"""What the layers above may hold of the database. They pass these back to `db`, and write no SQL themselves."""

from typing import Any, TypeAlias

import sqlalchemy

Connection: TypeAlias = sqlalchemy.Connection
Record: TypeAlias = sqlalchemy.Row[*tuple[Any, ...]]
