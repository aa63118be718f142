"""Progress and colour appear at a terminal, and nowhere else."""

import os
import pty
import subprocess
import sys
import time
from contextlib import suppress

import pytest

ROWS = b"u1,a\nu1,b\n" * 200_000
FITS = {
    "command": ["-m", "markovkit", "fit", "chain", "-"],
    "python": ["-c", "import markovkit as mk; mk.Chain.fit('-')"],
}


def standard_error(words, at_terminal, feed=lambda stdin: None, **variables):
    screen, terminal = pty.openpty() if at_terminal else os.pipe()
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": terminal}
    environment = {name: os.environ[name] for name in os.environ if "COLOR" not in name}
    environment |= {"TERM": "xterm", **variables}
    with subprocess.Popen([sys.executable, *words], env=environment, **settings) as process:
        os.close(terminal)
        feed(process.stdin)
        process.stdin.close()
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while piece := os.read(screen, 1 << 16):
                shown += piece
    os.close(screen)
    return shown


def feed_slowly(stdin):
    """The first rows fill the pipe, so the job has begun before the pause does."""
    stdin.write(b"user,page\n" + ROWS)
    time.sleep(0.6)
    stdin.write(ROWS)


@pytest.mark.parametrize("front", FITS)
@pytest.mark.parametrize("at_terminal", [True, False])
def test_a_long_job_shows_its_progress(front, at_terminal):
    assert (b"reading rows" in standard_error(FITS[front], at_terminal, feed_slowly)) == at_terminal


def test_no_color_is_respected():
    words = ["-m", "markovkit", "fit", "--colour"]
    assert b"\x1b[" in standard_error(words, True)
    assert b"\x1b[" not in standard_error(words, True, NO_COLOR="1")
    assert b"\x1b[" not in standard_error(words, False)
