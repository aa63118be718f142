"""Runs every example in the manual, and holds it to the output shown.

A `console` block runs at a terminal, and a `python` block as a doctest if it has prompts. The
blocks of one page share a scratch folder and their variables, and `...` stands for any text.
"""

import doctest
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PROGRESS_BAR = re.compile(r"[^\n]*\x1b\[2K")


def at_a_terminal(line):
    script = f'markovkit() {{ "{sys.executable}" -m markovkit "$@"; }}\n{line}'
    screen, terminal = pty.openpty()
    with subprocess.Popen(["bash", "-c", script], stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        try:
            while piece := os.read(screen, 1 << 16):
                shown += piece
        except OSError:  # Linux's way to say that the other end has closed.
            pass
    os.close(screen)
    return process.returncode, PROGRESS_BAR.sub("", shown.decode().replace("\r", ""))


def run_console(block):
    for line, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        status, shown = at_a_terminal(line)
        assert (status != 0) == expected.startswith("error:"), f"$ {line}\n{shown}"
        matches = doctest.OutputChecker().check_output(expected, shown, FLAGS)
        assert matches or not expected, f"$ {line}\n{shown}"


def run_python(block, variables, name):
    if ">>>" not in block:
        exec(block, variables)
        return
    test = doctest.DocTestParser().get_doctest(block, variables, name, name, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
    variables.update(test.globs)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch, request):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    variables = {"spark": request.getfixturevalue("spark")} if page.name == "spark.md" else {}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "console":
            run_console(block)
        else:
            run_python(block, variables, page.name)
