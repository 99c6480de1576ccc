"""The report of 5,000 nodes with 8 cards and a pod each, and its page in Chromium, against that of 50 nodes."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.document import build
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import Machines, Providers
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.files import FORMATS, write_report

from tests.lab.browser import Browser, chromium
from tests.unit.hardware.nodes import gpu_node
from tests.unit.roles.report.fleets import ASSETS, NOW, at_work, large_cluster, pod

from .targets import verdict

SMALL, LARGE = 50, 5000
_SEARCH = "const box = document.getElementById('search'); box.value = '{}'; box.dispatchEvent(new Event('input'))"
_ACTIONS = {
    "a search at once, CPU s": _SEARCH.format("n"),
    "a later search, CPU s": _SEARCH.format("node"),
    "sorting the GPUs, CPU s": "[...document.querySelectorAll('#gpus th button')].at(-1).click()",
    "a click on a name, CPU s": "document.querySelector('#gpus .name').click()",
}
_ELEMENTS = "elements on the page"


def fleet_of(size):
    manifests = [gpu_node(f"node-{n}", ready=n % 2 == 0) for n in range(size)]
    facts = at_work(manifests, [pod(f"team-{n % 20}/job-{n}", f"node-{n}", 4) for n in range(size)])
    return replace(facts, live=replace(facts.live, telemetry=large_cluster(size).live.telemetry))


def measure(program, facts):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, Browser(program) as browser:
        dest, start = Path(folder), time.process_time()
        write_report(build([facts], NOW, Machines(), Providers()), dest, FORMATS, ASSETS, dry=False)
        found = {"making all files, CPU s": time.process_time() - start}
        found |= {f"{kind}, MB": sum(path.stat().st_size for path in dest.rglob(f"*.{kind}")) / 1e6 for kind in FORMATS}
        browser.open(dest / "report.html")
        found["opening the page, CPU s"] = browser.cpu_seconds
        found[_ELEMENTS] = browser.evaluate("document.querySelectorAll('*').length")
        for name, action in _ACTIONS.items():
            start = browser.cpu_seconds
            # Asking for a height makes the browser lay the page out.
            browser.evaluate(f"{{ {action}; document.body.offsetHeight }}")
            found[name] = browser.cpu_seconds - start
        assert not browser.complaints, browser.complaints
    return found


def report(runs: int) -> bool:
    if not (program := chromium()):
        return verdict("chromium is on PATH", False)
    small, large = ([measure(program, facts) for _ in range(runs)] for facts in map(fleet_of, (SMALL, LARGE)))
    print(f"{'nodes':<29}{SMALL:>9,}{LARGE:>9,}")
    for name in small[0]:
        print(f"{name:<29}" + "".join(f"{round(min(run[name] for run in each), 2):>9,g}" for each in (small, large)))
    return verdict(
        "100 times the nodes at most double the page's elements", large[0][_ELEMENTS] <= 2 * small[0][_ELEMENTS]
    )
