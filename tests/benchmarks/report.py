"""python -m tests.benchmarks.report: the report of 5,000 nodes with 8 cards each, and its page in Chromium."""

import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.files import FORMATS, write_report

from tests.lab.browser import Browser, chromium
from tests.unit.roles.report.fleets import ASSETS, large_cluster, report_of

_SEARCH = "const box = document.getElementById('search'); box.value = '{}'; box.dispatchEvent(new Event('input'))"
_ACTIONS = {
    "the first search": _SEARCH.format("n"),
    "a later search": _SEARCH.format("node"),
    "sorting 40,000 GPUs": "[...document.querySelectorAll('#gpus th button')].at(-1).click()",
}


def main():
    if not (program := chromium()):
        return "This needs chromium on PATH."
    facts = large_cluster(5000)
    with tempfile.TemporaryDirectory() as folder, Browser(program) as browser:
        dest, start = Path(folder), time.perf_counter()
        write_report(report_of(facts), dest, FORMATS, ASSETS, dry=False)
        print(f"making all files: {time.perf_counter() - start:.1f} s")
        for kind in FORMATS:
            print(f"{kind}: {sum(path.stat().st_size for path in dest.rglob(f'*.{kind}')) / 1e6:.1f} MB")
        browser.open(dest / "report.html")
        print(f"opening the page: {browser.evaluate('performance.now()') / 1000:.2f} s")
        for name, action in _ACTIONS.items():
            # Asking for a height makes the browser lay the page out.
            timed = f"{{ const at = performance.now(); {action}; document.body.offsetHeight; performance.now() - at }}"
            print(f"{name}: {browser.evaluate(timed) / 1000:.2f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
