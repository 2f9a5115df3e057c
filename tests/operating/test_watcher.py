import os

import pytest
from sites import listings

from carwash.settings import load_settings


@pytest.fixture
def watching(site):
    from carwash.deployments.watcher import Watcher

    now, announced = [0.0], []
    with site.entered():
        watcher = Watcher(load_settings(), announced.extend, lambda: now[0])

    def look(after=1):
        now[0] += after
        announced.clear()
        watcher.look()
        return [name.rsplit("/", 1)[-1] for name in announced]

    return look


def aged(path, seconds):
    os.utime(path, (path.stat().st_mtime - seconds,) * 2)


def test_only_a_finished_file_is_announced(site, watching):
    cut_off, whole = site.write("inbox/cut.csv", "id,price\n1,42"), site.write("inbox/whole.csv", listings(2))
    aged(cut_off, 3)
    aged(whole, 3)
    aged(site.write("inbox/download.csv.part", listings(2)), 60)
    with whole.open("a"):
        assert watching() == []
    assert watching() == ["whole.csv"]
    aged(cut_off, 6)
    assert watching() == ["cut.csv"]


def test_a_lost_event_is_sent_again_until_the_file_is_loaded(site, watching):
    aged(site.write("inbox/a.csv", listings(2)), 60)
    assert [watching(), watching(), watching(30), watching(30), watching(30)] == [
        ["a.csv"],
        [],
        ["a.csv"],
        [],
        ["a.csv"],
    ]
    site.run()
    assert watching(1000) == []


def test_a_run_that_died_is_announced(site, watching):
    site.run(site.write("a.csv", listings(2)))
    site.sql("UPDATE runs SET finished_at = NULL")
    assert watching() == ["unfinished work in default"]
