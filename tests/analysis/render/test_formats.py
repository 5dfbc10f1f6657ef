"""Users' text stays text in every format."""

import csv
import io
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from analysis import tables
from analysis.render.latex import escape
from tests.analysis.stores import HOSTILE, cell, jackson_cells, make_card, write_study

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    cells = [cell(HOSTILE, mode=mode) for mode in ("[a]", "-b\n*c*")]
    cells += [cell("[*x", 1, [70.0, "diverged", 71.0]), cell("maml")]
    folder = tmp_path_factory.mktemp("a_b%")
    return write_study(folder, cells, budget=2, name=HOSTILE, card=make_card(label=HOSTILE))


def printed(capsys, folder, form, *options):
    tables.main([str(folder), "--format", form, *options])
    return capsys.readouterr().out


def compile_tex(folder, body):
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}\listoftables"
    (folder / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}\n", encoding="utf-8")
    for _ in range(2):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout
    return done.stdout


def test_csv_holds_no_formula(capsys, hostile):
    rows = list(csv.DictReader(io.StringIO(printed(capsys, hostile, "csv"))))
    assert rows[0]["study"] == rows[0]["dataset"] == rows[0]["method"] == f"'{HOSTILE}"
    assert rows[1]["mode"] == "'-b\n*c*"


def test_markdown_renders_names_as_they_were_typed(capsys, hostile):
    tokens = MarkdownIt().enable("table").parse(printed(capsys, hostile, "markdown"))
    inline = [child for token in tokens for child in token.children or []]
    assert {HOSTILE, "[*x", "-b *c*"} <= {child.content for child in inline}
    assert not any("html" in token.type for token in [*tokens, *inline])


def test_latex_escapes():
    assert escape("a_b 5% & <i> --é") == r"a\_b 5\% \& \textless{}i\textgreater{} -{}-\'{e}"


@needs_tex
def test_latex_with_hostile_names_compiles(capsys, hostile, tmp_path):
    alphabet = escape("".join(map(chr, range(0x250))))
    body = printed(capsys, hostile, "latex", "--against", "maml")
    body += printed(capsys, hostile, "latex", "--rows=shots", "--columns=method,mode")
    body += printed(capsys, hostile, "latex", "--overall", "--margin=1")
    assert "paper.pdf" in compile_tex(tmp_path, f"{body}\n{alphabet}")


@needs_tex
def test_latex_fits_the_page_and_keeps_every_figure(capsys, tmp_path):
    cells = jackson_cells() + [cell("am3", descriptions=d) for d in range(30, 130, 10)]
    folder = write_study(tmp_path / "study", cells, seeds=2, budget=2, paper="jackson2022")
    body = printed(capsys, folder, "latex", "--against", "maml")
    log = compile_tex(tmp_path, body)
    assert not re.search("Overfull|too large|multiply.defined", log)
    assert "(continued)" in body
    text = printed(capsys, folder, "text", "--against", "maml")
    assert body.count(r"\,$\pm$\,") == len(re.findall(r"\d ± \d", text))
