"""The two deployments of the pipeline: one on a schedule, and one that a file's arrival triggers."""

import hashlib
from typing import Any

from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger, emit_event
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from carwash import __version__
from carwash.deployments.server import location_variables
from carwash.errors import UsageError
from carwash.flows.pipeline import pipeline
from carwash.settings import Settings

ARRIVAL = "carwash.file.arrived"


def _inbox_resource(settings: Settings) -> dict[str, Any]:
    return {"prefect.resource.id": f"carwash.inbox.{hashlib.sha256(bytes(settings.inbox)).hexdigest()[:12]}"}


def announce(settings: Settings, waiting: list[str]) -> None:
    """An event is only a hint. The run that it starts compares the inbox with the database itself."""
    resource = _inbox_resource(settings) | {"prefect.resource.name": "inbox"}
    emit_event(ARRIVAL, resource, payload={"waiting": len(waiting), "first": waiting[:10]})


def deployments(settings: Settings, work_pool: str | None = None) -> list[RunnerDeployment]:
    try:
        nightly = Cron(settings.cron, timezone=settings.timezone)
    except ValueError:
        raise UsageError(f"`{settings.cron}` is no cron schedule. For 02:00 each night write `0 2 * * *`.") from None
    arrival = DeploymentEventTrigger(name="A file arrived", expect={ARRIVAL}, match=_inbox_resource(settings))
    common: dict[str, Any] = {"version": __version__, "entrypoint_type": EntrypointType.MODULE_PATH, "paused": False}
    if work_pool:
        common |= {"work_pool_name": work_pool, "job_variables": {"env": location_variables(settings)}}
    return [
        RunnerDeployment.from_flow(pipeline, "nightly", schedules=[nightly], **common),
        RunnerDeployment.from_flow(pipeline, "on-arrival", triggers=[arrival], **common),
    ]
