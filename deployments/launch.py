"""Runs the pipeline from a command, in the command's own process."""

import gc
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from carwash import progress
from carwash.db.connection import database
from carwash.deployments.server import Server, prefect_server
from carwash.settings import Settings
from carwash.summary import Summary


class Launcher:
    def __init__(self, server: Server | None) -> None:
        self.server = server

    def run(self, total: Summary, paths: list[Path] | None, **parameters: Any) -> None:
        """Adds what the run did to `total`, also if it then raises."""
        from carwash.deployments.history import await_recording
        from carwash.flows.observing import observed
        from carwash.flows.pipeline import pipeline

        named = None if paths is None else [str(path.absolute()) for path in paths]
        with observed() as seen:
            try:
                pipeline(paths=named, **parameters)
            finally:
                total.add(seen.summary)
                if self.server and seen.concluded:
                    await_recording(seen.concluded)


@contextmanager
def launcher(settings: Settings) -> Iterator[Launcher]:
    """Starts Prefect's server, the database and the imports side by side."""
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"  # the command speaks for itself
    stored = database(settings)
    with prefect_server(settings) as server:
        progress.report("Starting Prefect and the database")
        with ThreadPoolExecutor(1) as background:
            connecting = background.submit(stored.check)
            gc.disable()
            import carwash.flows.pipeline  # noqa: F401
            from carwash.deployments.history import mark_dead_runs

            gc.freeze()
            gc.enable()
            connecting.result()
        if server:
            server.await_ready()
            mark_dead_runs()
        yield Launcher(server)
