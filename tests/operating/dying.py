"""Runs `carwash`, and kills something when a step has written its output but not yet committed it.

Usage: python dying.py STEP run|database|server|everything ARGUMENT...
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from sqlalchemy import Engine, event

from carwash.cli import main

step, victim = sys.argv.pop(1), sys.argv.pop(1)
struck = []


@event.listens_for(Engine, "after_cursor_execute")
def strike(connection, cursor, statement, parameters, *_):
    finishing = "UPDATE files" if step == "Ingest" else "UPDATE steps"
    if struck or not statement.startswith(finishing) or (step != "Ingest" and step not in parameters.values()):
        return
    struck.append(step)
    Path("struck").touch()
    doomed = []
    if victim in ("database", "everything"):
        postgres = psutil.Process(int(Path(".carwash/postgres/data/postmaster.pid").read_text().split()[0]))
        doomed += [postgres, *postgres.children()]
    if victim in ("server", "everything"):
        doomed += [
            child for child in psutil.Process().children() if "carwash.deployments.server_process" in child.cmdline()
        ]
    for process in doomed:
        with suppress(psutil.NoSuchProcess):  # a backend may have just ended
            process.kill()
    if victim in ("run", "everything"):
        os.kill(os.getpid(), signal.SIGKILL)


main()
