"""A report of 10,000 runs against one of 1,000: writing it, opening it, and using it."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import guardgap as gg
from browser import chromium
from guardgap_replay import write_report
from guardgap_scenarios import depth

SIZES = (1000, 10_000)


def once(browser, folder):
    page, file, times = browser.new_page(), folder.with_suffix(".html"), {}

    def timed(name, work, then=None):
        began = time.perf_counter()
        work()
        if then:
            page.wait_for_selector(then)
        times[name] = time.perf_counter() - began

    timed("write", lambda: write_report(folder, out=file))
    timed("open", lambda: page.goto(file.as_uri()), "#theme")
    timed("list the runs", lambda: page.click("nav a[href='#runs']"), ".list a")
    timed("open the first run", lambda: page.click(".list a"), ".entry")
    page.close()
    return times


with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    folders = [Path(scratch, str(size)) for size in SIZES]
    for size, folder in zip(SIZES, folders, strict=True):
        gg.sweep(depth.plan("deploy_audit", "sim/steady", depths=[8], trials=size), folder)
    rounds = [[once(browser, folder) for folder in folders] for _ in range(3)]
    print("| To | 10,000 runs ÷ 1,000 | Seconds at 10,000 |\n| --- | --- | --- |")
    for name in rounds[0][0]:
        ratio = statistics.median(large[name] / small[name] for small, large in rounds)
        seconds = statistics.median(large[name] for _, large in rounds)
        print(f"| {name} | {ratio:.1f} | {seconds:.2f} |")
    print([f"{folder.with_suffix('.html').stat().st_size / 1e6:.1f} MB" for folder in folders])
