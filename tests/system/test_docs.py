"""Every link within the manual leads to a file, and to a heading of it."""

import re
from pathlib import Path

import pytest

from support.product import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    def leads_somewhere(link: str) -> bool:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    return [link for link in links if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page: Path) -> None:
    assert broken_links(page) == []


def test_planted_links_are_caught(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("# What `record` does\n[a](#what-record-does) [b](page.md#gone) [c](gone.md)\n"
                    "```c\ntable[0](argument);\n```\n")
    assert broken_links(page) == ["page.md#gone", "gone.md"]
