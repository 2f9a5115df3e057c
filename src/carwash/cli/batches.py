"""`carwash batches`, and its `release` and `withdraw`."""

from typing import Annotated, Literal

import typer

from carwash.cli.console import Market, say, show_table, stored
from carwash.cli.run import changing_by_hand

app = typer.Typer()
BatchIds = Annotated[list[int], typer.Argument(help="As `carwash batches` lists them.")]


@app.callback(invoke_without_command=True)
def list_batches(context: typer.Context, market: Market = None) -> None:
    """List the files received; release or withdraw one."""
    context.obj = market
    if context.invoked_subcommand:
        return
    from carwash.db import batches
    from carwash.settings import load_settings

    with stored(load_settings(market=market)) as connection:
        found = batches.list_batches(connection)
    counts = ("rows_read", *batches.COUNTS)
    show_table(
        (">batch", "file", "source", "arrived (UTC)", "state", ">rows", ">new", ">updated", ">duplicates", ">rejected"),
        (
            (b.id, batches.name_of(b), b.source, b.arrived_at, b.state, *(f"{getattr(b, c):,}" for c in counts))
            for b in found
        ),
    )
    show_table((">", ""), ((b.id, f"{b.state}: {b.reason}") for b in found if b.reason), "Reasons")


@app.command()
def release(context: typer.Context, batch: BatchIds, market: Market = None) -> None:
    """Accept a held or withdrawn batch as it is."""
    _change(batch, market or context.obj, "release")


@app.command()
def withdraw(context: typer.Context, batch: BatchIds, market: Market = None) -> None:
    """Take a batch's effects back out of the tables and the models. Its raw rows stay."""
    _change(batch, market or context.obj, "withdraw")


def _change(batch_ids: list[int], market: str | None, change: Literal["release", "withdraw"]) -> None:
    from carwash.db import batches
    from carwash.settings import load_settings

    with changing_by_hand(load_settings(market=market)) as connection:
        for batch_id in dict.fromkeys(batch_ids):
            (batches.release if change == "release" else batches.withdraw)(connection, batch_id)
    say(f"{'Released' if change == 'release' else 'Withdrawn'}: batch {', '.join(map(str, batch_ids))}.")
