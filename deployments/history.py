"""Keeps the history in this home's own Prefect server true and whole."""

import time

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import StateType
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed

from carwash.tasks.reporting import conclude

RECORDING_SECONDS = 20


def mark_dead_runs() -> None:
    """Nothing runs on a server that has only just started, whatever its database says."""
    unfinished = FlowRunFilter(state={"type": {"any_": [StateType.RUNNING, StateType.PENDING, StateType.CANCELLING]}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=unfinished):
            client.set_flow_run_state(run.id, Crashed(message="Its process died. The next run resumes it."), force=True)


def await_recording(flow_run_id: str) -> None:
    """Tasks are recorded from events, in order and after the fact. A server that stopped at once would lose the last ones."""
    APILogWorker.drain_all(RECORDING_SECONDS)
    EventsWorker.drain_all(RECORDING_SECONDS)
    this_run = FlowRunFilter(id={"any_": [flow_run_id]})
    last_task = TaskRunFilter(name={"any_": [conclude.name]}, state={"type": {"any_": [StateType.COMPLETED]}})
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if client.read_task_runs(flow_run_filter=this_run, task_run_filter=last_task):
                return
            time.sleep(0.05)
