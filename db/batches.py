"""A batch's way from `loaded` to `accepted` or `held`, and to `withdrawn` and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select, text, update

from carwash.db.handles import Record
from carwash.db.tables import batches
from carwash.errors import UsageError
from carwash.settings import Settings

COUNTS = ("listings_new", "listings_updated", "duplicates", "rejected")


def get_batches(connection: Connection, ids: Sequence[int]) -> Sequence[Record]:
    return connection.execute(select(batches).where(batches.c.id.in_(ids)).order_by(batches.c.id)).all()


def list_batches(connection: Connection, *states: str) -> Sequence[Record]:
    """Without their surveys, which are large."""
    query = select(*(column for column in batches.c if column.name != "survey")).order_by(batches.c.id)
    return connection.execute(query.where(batches.c.state.in_(states)) if states else query).all()


def accepted_surveys(connection: Connection) -> Sequence[Record]:
    """Id, source and survey, in the order of acceptance."""
    query = select(batches.c.id, batches.c.source, batches.c.survey).order_by(batches.c.position)
    return connection.execute(query.where(batches.c.state == "accepted", batches.c.survey.is_not(None))).all()


def set_batch(connection: Connection, batch_id: int, **fields: Any) -> None:
    connection.execute(update(batches).where(batches.c.id == batch_id).values(**fields))


def last_position(connection: Connection) -> int:
    return connection.scalar(select(func.max(batches.c.position))) or 0


def set_counts(connection: Connection, counts: Mapping[int, Mapping[str, int]]) -> None:
    for batch_id, counted in counts.items():
        set_batch(connection, batch_id, **{name: counted.get(name, 0) for name in COUNTS})


def silent_feeds(connection: Connection, settings: Settings) -> list[str]:
    """A sentence for each source whose newest file is older than the limit."""
    hours = func.extract("epoch", func.now() - func.max(batches.c.arrived_at)) / 3600
    query = select(batches.c.source, hours).where(batches.c.state.not_in(["refused", "withdrawn"]))
    query = query.where(batches.c.source.not_in(settings.retired_sources))
    silent = connection.execute(
        query.group_by(batches.c.source).having(hours > settings.silent_hours).order_by(batches.c.source)
    )
    remedy = "If none is due, add it to `retired_sources`."
    return [f"The source {source} has sent no new file for {waited:.0f} hours. {remedy}" for source, waited in silent]


def release(connection: Connection, batch_id: int) -> None:
    """Lets the next run accept a held or withdrawn batch without screening it."""
    _expect(connection, batch_id, "released", ("held", "withdrawn"))
    set_batch(connection, batch_id, state="loaded", released=True, reason=None, run_id=None)


def withdraw(connection: Connection, batch_id: int) -> None:
    """Lets the next run take a batch's effects back out. Its raw rows stay."""
    _expect(connection, batch_id, "withdrawn", ("loaded", "accepted", "held"))
    set_batch(connection, batch_id, state="withdrawn", released=False, reason="Withdrawn by hand.", run_id=None)


def _expect(connection: Connection, batch_id: int, verb: str, states: Sequence[str]) -> None:
    state = connection.scalar(select(batches.c.state).where(batches.c.id == batch_id))
    if state is None:
        raise UsageError(f"There is no batch {batch_id}. `carwash batches` lists them.")
    if state not in states:
        raise UsageError(f"Batch {batch_id} is {state}; only one that is {' or '.join(states)} can be {verb}.")


def still_refused(listed: Sequence[Record]) -> list[Record]:
    """Refused files that are still there, and of which no later version has come."""
    newest = {batch.path: batch for batch in listed}
    return [batch for batch in newest.values() if batch.state == "refused" and Path(batch.path).exists()]


def recognised_fields(connection: Connection) -> list[tuple[str, str]]:
    """For each source, the headers that its newest file's core fields were read from."""
    query = text("""
        SELECT source, fields FROM batches WHERE id IN (
            SELECT max(id) FROM batches WHERE state = 'accepted' AND survey IS NOT NULL GROUP BY source)
        ORDER BY source""")
    return [
        (source, ", ".join(name if name == header else f"{name} ← {header}" for name, header in fields.items()))
        for source, fields in connection.execute(query)
    ]


def held_notice(batch: Record, reason: str) -> str:
    return f"Batch {batch.id} ({name_of(batch)}) is held. {reason}"


def name_of(batch: Record) -> str:
    file: str = batch.path.rsplit("/", 1)[-1]
    return f"{file} ({batch.part})" if batch.part else file
