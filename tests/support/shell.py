import subprocess
import sys


def sh(*command, cwd=None, stdin=None):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder, *requirements):
    """A fresh virtual environment with these packages. Returns its `bin` folder."""
    sh(sys.executable, "-m", "venv", folder)
    sh(folder / "bin/pip", "install", "--no-compile", *requirements)
    return folder / "bin"
