"""The manual's examples and commands run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from rtdp_planner.cli.main import build_parser, main

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}


def blocks(text, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", text, re.DOTALL)


EXAMPLES = {path.name: code for path, text in PAGES.items() if (code := blocks(text, "python"))}
COMMANDS = sorted(
    {
        line
        for text in PAGES.values()
        for block in blocks(text, "sh|bash")
        for line in re.findall(
            r"^(?:\.venv/bin/)?rtdp-planner (.*)", block.replace("\\\n", ""), re.M
        )
    }
)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder that has the bundled maps where the manual expects them."""
    (tmp_path / "maps").symlink_to(ROOT / "maps")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", sorted(EXAMPLES))
def test_a_pages_python_runs(page, checkout):
    names = {}
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), names)
    assert any(
        str(getattr(item, "__module__", "")).startswith("rtdp_planner") for item in names.values()
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs(command, checkout):
    words = shlex.split(command, comments=True)
    if "site.yaml" in words:
        # It needs the reader's own files, so only its options can be checked.
        assert build_parser().parse_args(words).run
    elif words == ["--version"]:
        with pytest.raises(SystemExit, match="0"):
            main(words)
    else:
        assert main(words) == 0


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.M)
        slugs = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
