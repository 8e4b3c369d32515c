"""The manual matches the product."""

import re
from pathlib import Path

import pytest

from solq.request import JobRequest
from solq.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_setting_and_job_field_is_described():
    rows = re.findall(r"^\| `(SOLQ_\w+)`", (ROOT / "docs/configuration.md").read_text(), re.M)
    assert sorted(rows) == sorted(f"SOLQ_{name.upper()}" for name in Settings.model_fields)
    api = (ROOT / "docs/api.md").read_text()
    assert [name for name in JobRequest.model_fields if f"`{name}`" not in api] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], target
