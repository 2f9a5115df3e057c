import base64
import json
import os
import re
import signal
import socket
import stat
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import psycopg2
import pytest
from sites import listings, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Served:
    def __init__(self, user, *arguments):
        self.user, self.process = user, user.start("serve", "--port", free_port(), *arguments)
        wait_for(lambda: "Watching" in self.process.said().out or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.said()
        self.address = re.search(r"http://\S+", self.process.said().out)[0]
        self.password_file = user.folder / ".carwash/prefect/password"
        self.headers = {"Authorization": f"Basic {base64.b64encode(self.password_file.read_bytes().strip()).decode()}"}

    def api(self, path, body=None):
        method = "GET" if body is None else "POST"

        def answered():
            answer = httpx.request(method, f"{self.address}/api{path}", json=body, headers=self.headers, timeout=60)
            # 503 asks a client to try again, as Prefect's own does, while the server's database is busy.
            return answer if answer.status_code != 503 else None

        return wait_for(answered).raise_for_status().json()

    def runs(self, name, state="Completed"):
        return [
            run
            for run in self.api("/flow_runs/filter", {})
            if run["name"].startswith(name) and run["state_name"] == state
        ]

    def listings(self):
        try:
            return self.user.value("SELECT count(*) FROM clean")
        except psycopg2.errors.UndefinedTable:
            return 0

    def stop(self, how):
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(how)
        assert self.process.wait(60) == 0, self.process.said()
        assert not psutil.wait_procs(family, 10)[1]


@pytest.fixture
def webhook():
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", received
        server.shutdown()


def test_files_start_runs_and_the_server_is_safe(alone, webhook):
    alone.write("carwash.toml", 'notify_block = "custom-webhook/operator"')
    early = alone.write("inbox/early.csv", listings(10))
    served = Served(alone)
    kind = served.api("/block_types/slug/custom-webhook")
    (schema, *_) = served.api("/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [kind["id"]]}}})
    data = {"name": "operator", "url": webhook[0], "json_data": {"subject": "{{subject}}", "body": "{{body}}"}}
    served.api(
        "/block_documents/",
        {"name": "operator", "data": data, "block_type_id": kind["id"], "block_schema_id": schema["id"]},
    )

    assert httpx.post(f"{served.address}/api/flow_runs/filter").status_code == 401
    foreign = httpx.get(f"{served.address}/api/health", headers={"Origin": "https://elsewhere.example"})
    assert "access-control-allow-origin" not in foreign.headers
    assert stat.S_IMODE(served.password_file.stat().st_mode) == 0o600
    sockets = []
    for process in psutil.Process(served.process.pid).children(recursive=True):
        with suppress(psutil.Error):  # the database's backends come and go
            sockets += process.net_connections("tcp")
            if "carwash.deployments.server_process" in process.cmdline():
                server = process
    assert {found.laddr.ip for found in sockets if found.status == "LISTEN"} == {"127.0.0.1"}

    wait_for(lambda: served.runs("on-arrival"))
    assert served.listings() == 10
    assert served.address in alone("status").out
    assert "already running" in alone("serve", status=2).err

    # The next file meets a server that has just been killed.
    server.kill()
    wait_for(lambda: "started again" in served.process.said().err)
    alone.write("inbox/empty.csv", "")
    alone.write("inbox/late.csv", listings(5, seed=1))
    wait_for(lambda: served.runs("on-arrival", "NeedsAttention") and served.listings() == 15)
    assert "empty.csv" in webhook[1][0]["body"]

    alone.run(alone.write("by-hand.csv", listings(1, seed=2)))
    assert len(served.runs("manual")) == 1
    served.stop(signal.SIGTERM)
    assert early.read_text() == listings(10).to_csv(index=False)


def test_the_schedule_fires_and_reports_a_silent_feed(alone):
    alone.run(alone.write("cars.csv", listings(3)))
    alone.sql("UPDATE batches SET arrived_at = now() - interval '3 days'")
    served = Served(alone, "--cron", "* * * * * */15", "--timezone", "Europe/Warsaw")
    assert len(served.runs("manual")) == 1
    (run, *_) = wait_for(lambda: served.runs("nightly", "NeedsAttention"))
    assert "no new file for 72 hours" in run["state"]["message"]
    os.killpg(served.process.pid, signal.SIGINT)
    assert served.process.wait(60) == 0
    assert "Traceback" not in served.process.said().err
