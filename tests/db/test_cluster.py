import os
import shutil
import stat

import psutil
import pytest
from sites import administer

from carwash.db.cluster import NOBODY, Cluster


def is_up(cluster):
    return (cluster.data / "postmaster.pid").exists()


def test_the_last_user_to_leave_stops_the_server(tmp_path):
    home = tmp_path / ("a long, private folder " * 6)
    home.mkdir(mode=0o700)
    first, second = Cluster(home), Cluster(home)
    first.join()
    second.join()
    assert stat.S_IMODE(first.sockets.stat().st_mode) == stat.S_IMODE(home.stat().st_mode) == 0o700
    assert administer(first.url, "SHOW listen_addresses") == [("",)]
    first.leave()
    assert administer(second.url, "SELECT 1") == [(1,)]
    second.leave()
    assert not is_up(second)


def test_a_killed_server_comes_back_with_its_data(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.join()
    administer(cluster.url, "CREATE TABLE kept AS SELECT 7")
    server = psutil.Process(int((cluster.data / "postmaster.pid").read_text().split()[0]))
    server.kill()
    server.wait()
    cluster.join()
    assert administer(cluster.url, "TABLE kept") == [(7,)]
    cluster.leave()


def test_a_server_that_lost_its_socket_is_started_again(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.join()
    administer(cluster.url, "CREATE TABLE kept AS SELECT 7")
    shutil.rmtree(cluster.sockets)
    cluster.join()
    assert administer(cluster.url, "TABLE kept") == [(7,)]
    cluster.leave()


def test_a_pid_file_that_names_a_stranger_is_stale(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.join()
    left_over = (cluster.data / "postmaster.pid").read_text().split("\n", 1)[1]
    cluster.leave()
    (cluster.data / "postmaster.pid").write_text(f"{os.getpid()}\n{left_over}")
    cluster.join()
    assert administer(cluster.url, "SELECT 1") == [(1,)]
    cluster.leave()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root needs to hide from Postgres")
def test_root_needs_no_user_namespaces(tmp_path, monkeypatch):
    refusing = tmp_path / "bin" / "unshare"
    refusing.parent.mkdir()
    refusing.write_text("#!/bin/sh\nexit 1\n")
    refusing.chmod(0o755)
    monkeypatch.setenv("PATH", f"{refusing.parent}:{os.environ['PATH']}")
    cluster = Cluster(tmp_path)
    cluster.join()
    assert administer(cluster.url, "SELECT 1") == [(1,)]
    assert cluster.data.stat().st_uid == NOBODY
    cluster.leave()
    assert not is_up(cluster)
