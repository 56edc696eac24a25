"""The manual's links lead somewhere, and it has every name that users rely on.

Lint rules are held to their sections in tests/lint/test_linter.py.
"""

import re
import runpy
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
SOURCE = ROOT / "src" / "contrail"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("examples/*/README.md")])


def read(path):
    return path.read_text(encoding="utf-8")


def tokens(page):
    return MarkdownIt().enable("table").parse(read(page))


def links(page):
    """The file and the anchor of each relative link and image."""
    for block in tokens(page):
        for token in block.children or ():
            address = urlsplit(token.attrGet("href") or token.attrGet("src") or "")
            if not address.scheme and (address.path or address.fragment):
                target = page.parent / unquote(address.path) if address.path else page
                yield target.resolve(), address.fragment


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    headings = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def first_column(*pages):
    """The names that the pages' tables explain."""
    return set(re.findall(r"^\| `(?:\[contrail\] )?(\w+)`", "\n".join(map(read, pages)), re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in DOCS.glob("*.md")} - linked == set()


def test_the_command_reference_is_fresh():
    page = runpy.run_path(str(DOCS / "write_commands.py"))["page"]
    assert read(DOCS / "commands.md") == page(), "docs/commands.md is stale: run make docs"


def test_every_setting_is_documented():
    source = "".join(map(read, SOURCE.rglob("*.py")))
    used = set(
        re.findall(r'(?<!self\.)(?<!model\.)\b(?:setting|switch|number|_list)\(\s*"(\w+)"(?:\)|, default)', source)
    )
    used |= set(re.findall(r'_byte_count\("contrail", "(\w+)"', source))
    assert {"url", "ui", "spool_max_megabytes", "xcom_database_limit", "xcom_expiry"} <= used
    assert used - first_column(DOCS / "settings.md", *DOCS.glob("xcom*.md")) == set()


def test_every_doctor_test_is_documented():
    outside_airflow = re.findall(r'^ +\("(\w+)", ', read(SOURCE / "doctor" / "checkup.py"), re.MULTILINE)
    inside_airflow = re.findall(r'"(\w+)": ', read(SOURCE / "airflow" / "diagnosis" / "__main__.py"))
    assert first_column(DOCS / "doctor.md") == {"airflow", *outside_airflow, *inside_airflow}
