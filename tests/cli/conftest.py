import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("FIBRIL_CLI", ROOT / "build" / "dev" / "bin" / "fibril")).resolve()


class Cli:
    """Runs the program in the current folder, and checks its exit status."""

    def __init__(self, cache):
        self.environment = {**os.environ, "FIBRIL_CACHE_DIR": str(cache)}

    def __call__(self, *words, stdin=None):
        return self._run(words, 0, stdin).stdout

    def finish(self, *words):
        return self._run(words, 0)

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def error(self, *words, status=1):
        done = self._run(words, status)
        assert done.stdout == ""
        assert done.stderr.startswith("error: ")
        assert "internal error" not in done.stderr
        return done.stderr

    def start(self, *words, stderr, stdout=None):
        """As at a terminal, where Ctrl-C is not ignored even if these tests ignore it."""
        return subprocess.Popen(
            [PROGRAM, *words],
            env=self.environment,
            stdout=stdout,
            stderr=stderr,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def _run(self, words, status, stdin=None):
        done = subprocess.run(
            [PROGRAM, *words],
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stderr
        return done


@pytest.fixture
def cli(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(tmp_path_factory.getbasetemp() / "kernel-cache")
