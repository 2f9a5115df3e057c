"""`carwash report` on real Postgres."""

import pytest
from sites import listings

from carwash.db import report
from carwash.db.connection import database
from carwash.reporting.facts import valued
from carwash.reporting.price_sections import best_deals
from carwash.settings import Settings, load_settings


def facts_of(site):
    with site.entered(), database(load_settings()).begin("default") as connection:
        return report.read_facts(connection, Settings(), running=False)


def page_of(site):
    site("report")
    return (site.folder / "report.html").read_text("utf-8")


def test_the_figures_are_those_of_the_tables(stocked):
    facts = facts_of(stocked)
    inside = "SELECT count(*) FROM clean JOIN valuations USING (listing_id, source) WHERE price BETWEEN low AND high"
    assert len(facts.sample) == len(facts.recent) == facts.listings == 1_200
    assert valued(facts.recent)["covered"].sum() == stocked.value(inside)
    assert sum(dirt.cells for dirt in facts.dirt) == stocked.value("SELECT count(*) FROM repairs")
    assert f"{stocked.value(inside):,} are priced inside their range" in page_of(stocked)


def test_a_large_market_is_sampled(stocked, monkeypatch):
    monkeypatch.setattr(report, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(report, "RECENT_ROWS", 100)
    page = page_of(stocked)
    assert "a random sample of 300 of the 1,200 listings" in page
    assert "Of a sample of 100 recently seen cars" in page


def test_listings_that_were_not_seen_lately_are_no_deals(stocked):
    earlier = "SET last_seen = last_seen - interval '8 days' WHERE listing_id <> '0-7'"
    stocked.sql(f"UPDATE listings {earlier}; UPDATE clean {earlier}")
    assert list(facts_of(stocked).recent["listing_id"]) == ["0-7"]


def test_a_bargain_with_a_flagged_odometer_is_no_deal(stocked):
    best = best_deals(facts_of(stocked))[0].listing_id
    columns = "listing_id, source, column_name, kind, action, reason"
    stocked.sql(f"INSERT INTO repairs ({columns}) VALUES ('{best}', 'default', 'odometer', 'invalid', 'flagged', '')")
    assert best not in [deal.listing_id for deal in best_deals(facts_of(stocked))]


def test_a_silent_feed_decides_the_verdict(stocked):
    stocked.sql("UPDATE batches SET arrived_at = now() - interval '5 days'")
    assert "No, not today. The newest file came 5 days ago" in stocked("report", "-o", "today.html").out


def test_ten_rows_a_rejected_row_and_a_refused_file(site):
    cars = listings(10).assign(estimate=1, error="x", fuel="<script>alert(1)</script>").to_csv(index=False)
    site.run(site.write("cars.csv", cars + "<i>,1" + ",2" * 20 + "\n"), site.write("empty.csv", ""), status=3)
    page = page_of(site)
    for expected in ("1 refused", "empty.csv", "&lt;script&gt;alert(1)", "&lt;i&gt;,1", "There is no price model yet."):
        assert expected in page
    assert "<script" not in page


def test_a_market_whose_only_file_was_refused(site):
    site.run(site.write("empty.csv", ""), status=3)
    assert "There is no data yet. 1 file was kept out" in site("report").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "Nothing is stored"), (("-o", "cars.csv"), "is an HTML page"), (("-o", "no/a.html"), "does not exist")],
)
def test_wrong_calls(site, arguments, message):
    assert message in site("report", *arguments, status=2).err
