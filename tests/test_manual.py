"""Every example in the README and the manual, and every notebook, is run."""

import doctest
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import nbclient
import nbformat
import pytest

from cvglm._cli import main
from cvglm._formula.functions.registry import BUILTINS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def blocks(page, language):
    return re.findall(
        f"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, capsys):
    prompts = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(prompts, {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(examples).failed
    for script in blocks(page, "python"):
        exec(script, {"__name__": "__main__"})
    for transcript in blocks(page, "console"):
        command, _, expected = transcript.partition("\n")
        capsys.readouterr()
        assert main(shlex.split(command)[2:]) == 0
        assert capsys.readouterr().out.split() == expected.split()
    plt.close("all")


def sections(page):
    """The names by which a link reaches the page's headings."""
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, section in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not section or section in sections(target)


def test_every_formula_function_is_in_the_manual():
    words = set(re.findall(r"[\w.]+", (ROOT / "docs/formulas.md").read_text("utf-8")))
    assert set(BUILTINS) - words == set()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells), "commit the notebook with its output"
    nbclient.execute(notebook, cwd=str(path.parent), timeout=300)
    assert any(cell.outputs for cell in cells)
