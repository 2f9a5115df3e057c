"""Running unattended: the Prefect server, the schedule, the arrival trigger and the inbox watcher."""
