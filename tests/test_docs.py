"""The manual's code, commands, SQL and settings run as they stand. Blocks marked `text` are only for reading."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from carwash.settings import Settings, load_settings
from carwash.simulation import simulate
from carwash.writing import write_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs") / "listings.csv"
    write_table(simulate(500), path)
    return path


@pages_with("python")
def test_code(page, simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(simulated, tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pages_with("sh")
def test_commands(page, simulated, site):
    for name in ("listings.csv", "cars.csv"):
        shutil.copy(simulated, site.folder / name)
    for line in (line for block in blocks(page, "sh") for line in block.splitlines()):
        program, *arguments = shlex.split(line, comments=True)
        assert program == "carwash"
        site(*arguments)


@pages_with("sql")
def test_sql(page, stock):
    for block in blocks(page, "sql"):
        assert stock.sql(block) is not None


@pages_with("toml")
def test_settings(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "toml"):
        (tmp_path / "carwash.toml").write_text(block)
        assert load_settings().parse_options() is not None


def test_every_setting_is_documented():
    text = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if not re.search(rf"[`\[.]{name}[`\].]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
