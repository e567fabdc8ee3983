#!/usr/bin/python3
"""What the manual points to exists: its pages, their headings, and the settings that it names."""
import configparser
import re

from support import PROGRAM, ROOT, main, run

INDEXES = [ROOT / "README.md", ROOT / "docs/README.md", ROOT / "docs/thesis/README.md"]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def every_link_leads_somewhere():
    broken = [f"{page}: {target}#{anchor}" for page in PAGES for target, anchor in links(page)
              if not target.exists() or anchor and anchor not in anchors(target)]
    assert not broken, broken


def every_page_is_in_an_index():
    unlisted = set(PAGES) - {INDEXES[0]} - {target for index in INDEXES for target, _ in links(index)}
    assert not unlisted, unlisted


def the_source_names_only_pages_that_exist():
    folders = [folder for folder in ROOT.iterdir() if folder.name not in ("build", ".git")]
    sources = [path for folder in folders for path in folder.rglob("*") if path.suffix in (".c", ".h", ".py", ".ini", ".sh", ".mk")]
    named = {name for path in [ROOT / "Makefile", *sources] for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    missing = [name for name in named if not (ROOT / name).exists()]
    assert named and not missing, missing


def the_manual_names_only_settings_that_exist():
    settings = configparser.RawConfigParser(strict=False)
    settings.read_string(run(PROGRAM, "config"))
    named = {(section, key) for page in PAGES for section, key in re.findall(r"[` ](\w+)\.([a-z_]+)(?=`| ?=)", page.read_text())
             if section in settings and key not in ("c", "h", "py", "db", "csv", "safetensors")}
    unknown = {(section, key) for section, key in named if key not in settings[section]}
    assert named and unknown <= {("code", "centre"), ("code", "frame")}, unknown  # those two are tensors


main(every_link_leads_somewhere, every_page_is_in_an_index, the_source_names_only_pages_that_exist,
     the_manual_names_only_settings_that_exist)
