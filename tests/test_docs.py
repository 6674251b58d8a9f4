"""Every Python block in the manual runs, page by page, and every local link leads somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import askey

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def title(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=title
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    assert runpy.run_path(str(script))


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    assert "indefinite" in capsys.readouterr().out


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text("utf-8")))
    public = set(askey.__all__)
    for name in askey.__all__:
        public.update(getattr(getattr(askey, name), "__all__", ()))
    assert public - listed == set()
