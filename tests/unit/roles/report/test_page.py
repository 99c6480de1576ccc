"""The page, in headless Chromium."""

from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import Gap, Live
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.usage import LIVE_PARTS

from .fleets import busy_cluster, large_cluster, page_of, report_of
from .reading import cells, is_focus_in_view, search, sort

HOSTILE = (
    """=cmd|'/c calc'!A1 </script><script>window.ran=1</script><img src="http://127.0.0.1:9/" onerror="window.ran=1">"""
    "<!-- </style> {{ 7*7 }} {% raw %} ${data} $script &amp; \u2028\"' " + "w" * 120
)
# What the product sets itself, from a fixed list or from a clock.
OURS = {"attention", "kind", "severity", "table", "level", "time", "generated", "last_discovered"}
TABLES = (
    "clusters",
    "sites",
    "providers",
    "nodes",
    "gpu_faults",
    "addons",
    "system_pods",
    "machines",
    "gpus",
    "workloads",
    "namespaces",
    "quotas",
    "grants",
    "pool_use",
    "violations",
    "usage",
    "access",
    "pull_secrets",
    "models",
    "gaps",
)
NODES = "#nodes .subject .name"


def spoiled(value, name=None):
    """Every text gets the same ending, so rows that belonged together still do."""
    if isinstance(value, dict):
        return {key: spoiled(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [spoiled(each, name) for each in value]
    return value + HOSTILE if isinstance(value, str) and name not in OURS else value


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (375, "dark")])
def test_names_show_as_typed_run_nothing_and_never_widen_the_page(browser, show, width, scheme):
    show(spoiled(report_of(busy_cluster(), busy_cluster("edge"))), width=width, scheme=scheme)
    for table in TABLES:
        browser.act(f"#{table} .opener")
        assert any(text.endswith(HOSTILE) for text in browser.texts(f"#{table} .details dd")), table
    for place in (
        NODES,
        "#cards h3",
        "#cards .slice span",
        "#capacity h3",
        ".bar.quotas span",
        ".finding li b",
        "option",
    ):
        assert any(text.endswith(HOSTILE) for text in browser.texts(place)), place
    assert browser.evaluate("document.querySelectorAll('script, img, style').length") == 3
    assert browser.evaluate("[document.documentElement.scrollWidth, innerWidth]") == [width, width]
    assert browser.act("#search", "offsetWidth") > 180
    red = browser.evaluate(r"Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])")
    assert (red < 50) == (scheme == "dark")
    search(browser, "whole </SCRIPT> {{")
    assert browser.texts(NODES) == [f"{name}{HOSTILE}" for name in ("silent", "silent", "whole", "whole")]
    browser.act(NODES, text=f"whole{HOSTILE}")
    assert (browser.texts(NODES), browser.texts(".chip")[1]) == ([f"whole{HOSTILE}"], f"node: whole{HOSTILE}")
    assert browser.evaluate("document.documentElement.scrollWidth") == width


def test_the_policy_would_stop_a_script_that_got_in(browser, tmp_path):
    page = page_of(report_of(), tmp_path)
    page.write_text(page.read_text().replace("<main>", "<main><script>window.ran = 1</script>"))
    browser.open(page)
    assert browser.evaluate("window.ran") is None
    browser.evaluate("fetch('http://127.0.0.1:9/').catch(() => null)")
    assert any("connect" in text.lower() and "Content Security Policy" in text for text in browser.complaints)


def test_it_draws_what_is_known_and_calls_the_rest_unknown(browser, show):
    show(report_of(busy_cluster()))
    assert browser.texts(".finding h3")[0] == "GPU nodes that are not ready show 1"
    assert browser.texts("#cards .board:first-child .slice") == ["whole card90%", "whole cardidle", *["3g.40gb"] * 2]
    carved = "[...document.querySelectorAll('#cards .board:nth-child(2) .slice')]"
    widths = browser.evaluate(f"Object.fromEntries({carved}.map((each) => [each.textContent, each.offsetWidth]))")
    assert round(widths["3g.40gb40%"] / widths["1g.10gbfree"]) == 4
    assert browser.texts("#workloads tbody tr:first-child .number") == ["unknown", "unknown"]
    assert browser.texts("#capacity .board:first-child .level b") == ["3", "3", "2"]
    assert browser.act(".chart .busy", "getAttribute('d')") == "M0,90L25,80M75,40L100,30"
    assert browser.texts("#capacity .board:first-child small") == ["research 3", "vision 2"]
    assert browser.texts("#totals .note")[1] == "Measured figures leave out 1 GPU node: see What is missing."
    assert browser.texts("#nodes td[data-label='FPGA boards']")[-1] == "2 x xilinx u250"
    assert browser.act(".chart .partial", "getAttribute('d')") == "M75,40h0"
    browser.act(".chart", "focus()")
    browser.press("ArrowLeft")
    assert "partial" in browser.texts("#timeline p")[0]
    browser.press("ArrowLeft")
    assert "11:50:00 UTC: unknown used (solid), 50% allocated" in browser.texts("#timeline p")[0]


def test_a_report_from_the_store_alone_says_so_and_counts_nothing_as_0(browser, show):
    show(report_of(replace(busy_cluster(), live=Live(gaps=[Gap(LIVE_PARTS, "not_asked", "")]))))
    assert browser.texts(":is(#gpus, #workloads, #namespaces) .note") == ["Unknown: see What is missing."] * 3
    assert (browser.texts(".answer b")[1::2], {*cells(browser, "free", "Free")}) == (["unknown"] * 2, {("unknown",)})
    assert "from the store alone" in browser.texts("#stored")[0]
    assert browser.texts("#totals h2") == ["As last discovered"]


def test_one_cluster_can_be_chosen_and_the_unknown_sorts_last(browser, show):
    report = report_of(busy_cluster(), large_cluster(4, cards=1), busy_cluster("edge"))
    report["nodes"][-4]["vcpus"], report["nodes"][-1]["vcpus"] = None, 128
    show(report)
    browser.act("#cluster", "value = 'edge'")
    browser.act("#cluster", "dispatchEvent(new Event('change'))")
    assert browser.texts(".finding h3")[0].endswith("show 1")
    for expected in (["fpga", "silent", "carved", "whole"], ["silent", "carved", "fpga", "whole"]):
        sort(browser, "nodes", "vCPUs")
        assert browser.texts(NODES) == expected


def test_5000_nodes_are_paged_sorted_and_searched_by_keyboard(browser, show):
    show(report_of(large_cluster(5000, cards=1)))
    assert browser.evaluate("document.querySelectorAll('*').length") < 4000
    browser.act("#nodes .pager button", "focus()", text="Next")
    browser.press("Enter")
    browser.press("Enter")
    # Those that are down come first.
    assert (browser.texts("#nodes .pager span")[0], browser.texts(NODES)[0]) == ("31\u201345 of 5,000", "node-61")
    browser.act("#nodes th button", "focus()", text="Node")
    browser.press("Enter")
    browser.press("Enter")
    assert browser.texts(NODES)[:2] == ["node-4999", "node-4998"]
    search(browser, "NODE-432 not")
    assert browser.texts(NODES) == [f"node-432{digit}" for digit in "97531"]
    search(browser, "not ready")
    browser.act(".finding a", "focus()", text="show 2,500")
    browser.press("Enter")
    assert browser.texts("#nodes .pager span")[0] == "1\u201315 of 2,500"
    assert browser.evaluate("document.activeElement.id") == "nodes"
    for _ in range(12):
        browser.press("Tab")
        assert is_focus_in_view(browser)


def test_an_empty_store_says_what_to_do(browser, show):
    show(report_of())
    assert browser.texts("h2") == ["No cluster is registered"]
    assert "accelfleet.core.onboard" in browser.texts("main p")[0]
