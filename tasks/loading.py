"""Copies one file into `raw`, as text, in the caller's transaction."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from carwash import inbox, progress
from carwash.db import batches, files
from carwash.db.connection import cause_of, is_transient
from carwash.db.handles import Connection, Record
from carwash.errors import UnreadableFile
from carwash.inbox import as_text
from carwash.reading import date_in_name, read_chunks

CHUNK_ROWS = 20_000


class StillChanging(Exception):
    """The file was written to while it was being read."""


@dataclass(frozen=True)
class Loaded:
    outcome: Literal["loaded", "skipped", "refused", "unfinished"]
    message: str


def stored_path(path: Path) -> str:
    return as_text(str(path))


def _date_in(path: str) -> datetime | None:
    named = date_in_name(path.rsplit("/", 1)[-1])
    return named and named.replace(tzinfo=UTC)


def load_file(connection: Connection, path: Path, source: str, encoding: str | None) -> Loaded:
    files.lock_intake(connection)
    try:
        signature, size = inbox.signature(path), path.stat().st_size
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return Loaded("unfinished", f"{path.name} was moved away before it could be read.")
    except PermissionError:
        return Loaded("refused", f"{path.name} may not be read by this user. Change its permissions.")
    earlier = files.earlier_batches(connection, source, sha256, stored_path(path))
    dated = _date_in(path.name)
    same = [batch for batch in earlier if batch.sha256 == sha256 and dated in (None, _date_in(batch.path))]
    if loaded := [batch for batch in same if batch.state != "refused" and encoding in (None, batch.encoding)]:
        if loaded[0].state == "loaded" and loaded[0].path == stored_path(path):
            return Loaded("loaded", f"{path.name}: {sum(batch.rows_read for batch in loaded):,} rows, copied already.")
        return Loaded("skipped", f"{path.name} has the same content as batch {loaded[0].id} ({loaded[0].state}).")

    about = {"source": source, "path": stored_path(path), "sha256": sha256, "size": size, "dated": dated}
    about["encoding"] = encoding
    try:
        with connection.begin_nested():
            try:
                rows = _copy(connection, path, about)
            finally:
                if not path.exists() or inbox.signature(path) != signature:
                    raise StillChanging
    except StillChanging:
        return Loaded("unfinished", f"{path.name} is still being written, and is left for the next run.")
    except Exception as error:  # whatever is wrong with one file must not keep the others waiting
        if is_transient(error):
            raise
        reason = (
            str(error) if isinstance(error, UnreadableFile) else f"{path.name} cannot be read: {cause_of(error)!r}."
        )
        if not any(batch.path == about["path"] for batch in same):
            files.add_batch(connection, **about, part="", header=[], state="refused", reason=as_text(reason), run_id=0)
        return Loaded("refused", reason)
    replaced = {batch.id: f"The file was loaded again as {encoding}." for batch in same if batch.state != "refused"}
    for batch in _cut_off_versions(path, size, earlier):
        replaced[batch.id] = "The file was cut off in mid-line, and has since been finished."
    for batch_id, reason in replaced.items():
        batches.set_batch(connection, batch_id, state="withdrawn", reason=reason, run_id=None)
    return Loaded("loaded", f"{path.name}: {rows:,} rows.")


def _cut_off_versions(path: Path, size: int, earlier: Sequence[Record]) -> Iterator[Record]:
    """Batches that were the beginning of this file, taken while its writer paused in the middle of a row."""
    for batch in earlier:
        shorter = batch.path == stored_path(path) and batch.size < size and batch.state not in ("refused", "withdrawn")
        if shorter and inbox.stops_in_mid_line(path, batch.size):
            beginning = hashlib.sha256()
            with path.open("rb") as file:
                while block := file.read(min(1 << 20, batch.size - file.tell())):
                    beginning.update(block)
                row_was_whole = file.read(1) in (b"\r", b"\n")
            if beginning.hexdigest() == batch.sha256 and not row_was_whole:
                yield batch


def _copy(connection: Connection, path: Path, about: dict[str, Any]) -> int:
    """One batch for each sheet or member. The next chunk is read and encoded while Postgres takes this one."""
    counts: dict[int, dict[str, int]] = {}
    batch_of_part: dict[str, int] = {}
    chunks = read_chunks(path, CHUNK_ROWS, about["encoding"])
    total = 0
    with ThreadPoolExecutor(1) as copier:
        copying = copier.submit(lambda: None)
        for chunk in chunks:
            if chunk.part not in batch_of_part:
                copying.result()
                of_part = about | {"dated": _date_in(chunk.part) or about["dated"]}
                new = files.add_batch(
                    connection, **of_part, part=as_text(chunk.part), header=list(chunk.header), state="loaded"
                )
                batch_of_part[chunk.part], counts[new] = new, {"rows_read": 0, "last_line": 0}
            batch_id = batch_of_part[chunk.part]
            stream = files.encode_raw(batch_id, chunk.lines, chunk.cells) if len(chunk.lines) else None
            copying.result()
            rejected = [(reject.line, reject.text, reject.reason) for reject in chunk.rejects]
            files.add_rejects(connection, batch_id, stored_path(Path(path.name, chunk.part)), rejected, in_raw=False)
            if stream:
                copying = copier.submit(files.write_raw, connection, stream)
            counted = counts[batch_id]
            counted["rows_read"] += len(chunk.lines) + len(rejected)
            counted["last_line"] = int(chunk.lines.max(initial=counted["last_line"]))
            total += len(chunk.lines) + len(rejected)
            progress.report(f"Loading {path.name}", total)
        copying.result()
    for batch_id, counted in counts.items():
        batches.set_batch(connection, batch_id, **counted)
    return total
