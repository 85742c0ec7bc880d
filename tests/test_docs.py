"""Runs every `sh` and `python` block of the manual, page by page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from vicinal.models.registry import MODELS
from vicinal.workflows.example import write_example

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
# These act on the checkout or the environment, so they are only rehearsed. test_package.py installs for real.
REHEARSALS = f"""
make() {{ command make --dry-run --directory '{ROOT}' "$@"; }}
pip() {{ (cd '{ROOT}' && command pip "$@" --dry-run --no-deps --no-index --no-build-isolation); }}
"""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_blocks_run_without_a_stray_warning(page, tmp_path):
    write_example(tmp_path / "demo", nodes=400)
    for language, code in blocks(page):
        command = ["bash", "-euc", REHEARSALS + code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert not re.search(r"\w+Warning: ", done.stderr), done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_model_is_in_the_manual():
    manual = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    assert [name for name in MODELS if f"`{name}`" not in manual] == []
