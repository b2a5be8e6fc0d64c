import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = [
    "--disable-gpu",
    "--disable-ipc-flooding-protection",  # A test follows hundreds of links at once.
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        assert CHROMIUM, "there is no chromium on PATH"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
