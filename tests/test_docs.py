"""The manual's examples run, and its links and flags exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from evalkit.cli.main import app

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def runnable_blocks(page):
    blocks = re.findall(r"(<!-- not run -->\s*)?^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for skipped, language, code in blocks if language in ("python", "console") and not skipped]


@pytest.mark.filterwarnings("ignore::evalkit.EvalkitWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if runnable_blocks(page)], ids=lambda page: page.name)
def test_examples_run_in_the_order_of_the_page(page, cli, sample_data, tmp_path):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    names = {"__name__": "example"}
    for language, code in runnable_blocks(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for command in re.findall(r"^\$ evalkit (.*)", code.replace("\\\n", ""), re.MULTILINE):
            ran = cli(*shlex.split(command, comments=True))
            assert ran.code == (1 if command.startswith("gate") and "worse" in command else 0), ran.err


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_flags_in_the_text_exist(page):
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts + option.secondary_opts}
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    assert set(re.findall(r"`(--[a-z][a-z-]*[a-z])[ `]", prose)) <= flags | {"--help", "--repeats", "--simulated"}
