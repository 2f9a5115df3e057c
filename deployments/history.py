"""Keeps Prefect's history true and whole."""

import time
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import StateType
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed

from carwash.tasks.reporting import conclude

RECORDING_SECONDS = 20


def mark_dead_runs(deployments: list[UUID] | None = None) -> None:
    """Nothing runs on a server, or of a runner's deployments, that has only just started, whatever is recorded."""
    unfinished = {"state": {"type": {"any_": [StateType.RUNNING, StateType.PENDING, StateType.CANCELLING]}}}
    dead = FlowRunFilter.model_validate({**unfinished, "deployment_id": deployments and {"any_": deployments}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=dead):
            client.set_flow_run_state(run.id, Crashed(message="Its process died. The next run resumes it."), force=True)


def await_recording(flow_run_id: str, last_task: str | None = conclude.name) -> None:
    """Tasks are recorded from events, in order and after the fact, so a server that stopped at once would lose some.

    `last_task` is None for a run that ended with a failed task.
    """
    APILogWorker.drain_all(RECORDING_SECONDS)
    EventsWorker.drain_all(RECORDING_SECONDS)
    this_run = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    name, state = ({"any_": [last_task]}, StateType.COMPLETED) if last_task else (None, StateType.FAILED)
    last = TaskRunFilter.model_validate({"name": name, "state": {"type": {"any_": [state]}}})
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if client.read_task_runs(flow_run_filter=this_run, task_run_filter=last):
                return
            time.sleep(0.05)
