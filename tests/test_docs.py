"""The examples in the docs run, their commands and settings parse, and their links lead somewhere."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import click
import pytest

from scan2part_core.config.home import Home
from scan2part_core.config.section import Section
from scan2part_core.config.settings import Settings
from scan2part_core.simulate import simulate
from scan2part_core.store.tables import SCHEMAS
from scan2part_pipelines.cli import main
from scan2part_pipelines.outline import Outline
from tests import tiny

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """A block after `<!-- not run: REASON -->` is left out."""
    found = re.findall(rf"(?ms)(^<!-- not run: [^\n]+ -->\n)?^```{language}\n(.*?)^```", page.read_text("utf-8"))
    return [code for excuse, code in found if not excuse]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = Home.at(tmp_path_factory.mktemp("demo"))
    home.create()
    home.update("taxonomy", threshold=200)
    home.update("experiments", "demo", preset="demo", epochs=1)
    simulate(home.path / "sources", scenes=5)
    tiny.build(home)
    main(["train", "demo", "--home", str(home.path)], standalone_mode=False)
    main(["evaluate", "demo", "--out", str(home.path / "predictions"), "--home", str(home.path)], standalone_mode=False)
    shutil.copy(tiny.mesh_file(home.path / "sources", "scene1000_00"), home.path / "room.ply")
    return home


@pages_with("python")
def test_python_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.path, tmp_path / "demo"))
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)


@pages_with("sh")
def test_commands_parse(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if (words := shlex.split(line, comments=True)) and words[0].endswith("scan2part"):
            command = main.commands[words[1]]
            _, extra, _ = command.make_parser(click.Context(command)).parse_args(words[2:])
            assert not extra, line


@pages_with("toml")
def test_settings_are_valid(page, tmp_path):
    for text in blocks(page, "toml"):
        Outline.of(Home.at(tmp_path), Settings.model_validate(tomllib.loads(text)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_setting_and_column_is_listed():
    settings, dataset = ((ROOT / "docs" / name).read_text("utf-8") for name in ("settings.md", "dataset.md"))
    keys = [f"{name}.{key}" for name, section in Settings() if isinstance(section, Section) for key, _ in section]
    assert [key for key in keys if f"`{key}`" not in settings] == []
    for table, schema in SCHEMAS.items():
        assert re.search(rf"\| `{table}` \|.*\| `{'`, `'.join(schema.names)}` \|", dataset), table
