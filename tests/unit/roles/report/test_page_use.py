"""The page as an admin uses it, in headless Chromium."""

import re

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota
from ansible_collections.accelfleet.core.plugins.module_utils._kube.tenancy import BORROWED_CLASS

from tests.unit.hardware.nodes import A100, GPU, gpu_node

from .fleets import H100, L4, WHOLE_CARDS, at_work, busy_cluster, campus, large_cluster, machine, pod, report_of
from .reading import (
    LAPTOP,
    PHONE,
    SMALL_PHONE,
    answers,
    cells,
    in_view,
    is_focus_in_view,
    names,
    search,
    sections,
    sort,
)

SCREENS = pytest.mark.parametrize("screen", [LAPTOP, SMALL_PHONE], ids=["laptop", "phone"])
DOWN = [f"broken-down-{n}" for n in range(1, 7)]


@SCREENS
def test_the_first_screen_says_what_is_wrong_what_is_free_and_what_it_costs(browser, show, screen):
    show(**screen)
    assert list(answers(browser).items())[:3] == [
        ("1 critical", "GPU nodes that are not ready: 6. Also 3 warnings."),
        ("5.9 of 27 cards", "9.1 held, 12 unavailable. 1 pod waiting."),
        ("18.75 EUR an hour", "For held GPUs. 2 held cards unpriced. At least 1,200.50 EUR last month."),
    ]
    assert browser.act("#headline", "getBoundingClientRect().bottom") < screen["height"]
    assert cells(browser, "free", "Flavor", "Free", "Most on a node", "Waiting")[0] == (H100, "3 of 8", "2", "3")
    assert cells(browser, "cost", "Project", "Last month") == [("training", "1,200.50 EUR")]
    assert browser.texts("#cost .note") == [f"In all, at least 1,200.50 EUR last month. No price is set for {L4}."]
    assert browser.evaluate("document.documentElement.scrollWidth") == screen["width"]


def test_a_total_is_of_the_rows_that_are_shown_and_a_lower_bound_only_where_they_lack_something(browser, show):
    show(view="#cost?tenant=language")
    assert browser.texts("#cost .note") == ["In all, 1,200.50 EUR last month."]
    show(report_of(campus(), busy_cluster()))
    search(browser, "research")
    assert browser.texts("#cost .note")[0].startswith("In all, at least 18.00 EUR last month. Samples are missing")


def test_the_keyboard_can_skip_the_menu(browser, show):
    show()
    for key in ("Tab", "Enter", "Tab"):
        browser.press(key)
    assert browser.evaluate("document.activeElement.firstChild.textContent") == "What is wrong"


def test_a_pod_that_borrows_is_marked_and_found(browser, show):
    ledger = Ledger(quotas={"ml": Quota("research", {WHOLE_CARDS: 1})})
    pods = [pod("ml/own", "a"), pod("ml/extra", "a", priorityClassName=BORROWED_CLASS)]
    show(report_of(at_work([gpu_node("a", cards=2)], pods, ledger)))
    search(browser, "borrowed")
    assert cells(browser, "workloads", "Pod", "Status") == [("extra", "Running borrowed")]


def test_a_fleets_flavors_are_summed_until_one_is_chosen_and_no_price_is_no_cost(browser, show):
    show(report_of(campus(), at_work([gpu_node("h", H100, 4)], [pod("ml/p", "h")], name="edge")), **LAPTOP)
    assert cells(browser, "free", "Flavor", "Free", "Most on a node")[0] == (H100, "6 of 12", "3")
    assert browser.act("#free table", "offsetWidth") <= browser.act("#free .scroll", "offsetWidth")
    browser.act("#free .name")
    assert (names(browser, "free")[1::2], cells(browser, "free", "Free")) == (
        ["research", "edge"],
        [("3 of 8",), ("3 of 4",)],
    )
    browser.act("#free .name", text="edge")
    browser.act(".chip", text=f"flavor: {H100}")
    assert (browser.texts(".answer b")[1:3], names(browser, "cost")) == (["3 of 4 cards", "unknown"], [])


def test_namespaces_sort_by_their_fullest_quota_with_held_and_waiting_apart(browser, show):
    show()
    expected = [
        ("100%", f"{H100} 5 + 3 waiting of 8", "5", "3"),
        ("100%", f"{L4} 2 of 2", "3", "0"),
        ("25%", f"{A100}/1g.10gb 1 of 4", "0.1", "0"),
        ("25%", f"{GPU} 1 of 4", "1", "0"),
    ]
    assert cells(browser, "namespaces", "Nearest quota", "Resource", "Cards held", "Cards waiting") == expected
    for order in (["training", "detection"], ["detection-dev", "research"]):
        sort(browser, "namespaces", "Nearest quota")
        assert names(browser, "namespaces")[:2] == order
    assert f"training {H100}: 5 held and 3 waiting, of 8" in browser.texts(".finding li")
    # Every total is in cards, and the one that differs says why.
    assert browser.texts("#totals dd")[1:3] == ["2714 measured", "9.1of 14 measured cards"]
    assert browser.texts("#gpus .note") == ["These rows are 12 whole cards and 14 MIG slices of 2 cards."]


def test_a_model_shows_what_is_granted_used_and_free_of_it_and_who_waits(browser, show):
    show()
    search(browser, "H100")
    assert cells(browser, "pool_use", "Holder", "Granted", "Used", "Idle", "Free", "Waiting") == [
        (holder, "8", "5", "0", "3", "3") for holder in ("the pool", "language", "training")
    ]
    assert ("pretrain-1\u25b2", f"3 x {H100}") in cells(browser, "workloads", "Pod", "Asks for")


@SCREENS
def test_typing_keeps_the_section_in_view_and_enter_goes_to_a_match(browser, show, screen):
    show(**screen)
    browser.act("#gpus", "scrollIntoView()")
    browser.press("/")
    for letter in "detection-dev":
        browser.type(letter)
        assert in_view(browser, "#gpus h2")
    assert in_view(browser, "#gpus tbody tr")
    browser.press("Enter")
    assert (browser.evaluate("document.activeElement.id"), names(browser, "gpus")) == ("gpus", ["a100-10"])
    search(browser, "kube-sys")
    assert (in_view(browser, "#gpus h2"), browser.texts("#gpus .note")) == (True, ["Nothing matches."])
    browser.press("Enter")
    assert (in_view(browser, "#namespaces tbody tr"), is_focus_in_view(browser)) == (True, True)
    # From the top, no total stands before the matches.
    browser.evaluate("scrollTo(0, 0)")
    search(browser, "transcode")
    assert (sections(browser), in_view(browser, "#cards .board")) == (["cards", "gpus", "workloads"], True)


@pytest.mark.parametrize(
    ("section", "first", "screen"),
    [("cards", ".board", LAPTOP), ("capacity", ".board", PHONE), ("gpus", "tbody tr", PHONE)],
    ids=["boards", "boards on a phone", "rows on a phone"],
)
def test_next_shows_the_first_row_of_the_new_page(browser, show, section, first, screen):
    show(report_of(campus(), busy_cluster()), **screen)
    browser.act(f"#{section} .below button", "scrollIntoView()", text="Next")
    browser.act(f"#{section} .below button", text="Next")
    assert not browser.texts(f"#{section} .pager span")[0].startswith("1\u2013")
    assert (in_view(browser, f"#{section} {first}"), is_focus_in_view(browser)) == (True, True)


def test_a_click_on_a_name_leaves_exactly_its_rows(browser, show):
    show()
    for section, name, pods, nodes in (
        ("namespaces", "detection", ["feeds", "transcode"], {"a100-10", "l4-1"}),
        ("namespaces", "research", ["notebook"], {"a100-1"}),
        ("nodes", "a100-1", ["notebook"], {"a100-1"}),
        ("namespaces", "vision", ["feeds", "transcode", "try"], {"a100-10", "l4-1"}),
        ("free", A100, ["notebook"], {"a100-1"}),
        ("workloads", "finetune", ["finetune"], {"h100-2"}),
    ):
        browser.act(f"#{section} .name", text=name)
        assert (names(browser, "workloads"), {*names(browser, "gpus")}, {*names(browser, "cards")}) == (
            pods,
            nodes,
            nodes,
        )
        assert in_view(browser, f"#{section} h2")
        browser.act("#chips button", text="Clear all")


def test_what_the_page_prints_can_be_found(browser, show):
    show()
    for text, section, found in (
        ("MIG", "gpus", {"a100-10"}),
        ("MIG", "cards", {"a100-10"}),
        ("whole card 80% h100", "cards", {"h100-1", "h100-2"}),
        ("Plan saved", "cards", {"a100-1"}),
        ("384 GiB", "quotas", {"training"}),
        ("waiting", "namespaces", {"training"}),
        ("research", "workloads", {"notebook"}),
        ("Card hours and cost", "usage", {"training", "detection"}),
        ("language", "workloads", {"pretrain-0", "finetune", "pretrain-1"}),
        ("kube-system", "namespaces", {"kube-system"}),
    ):
        search(browser, text)
        assert {*names(browser, section)} == found, text
    browser.act("#namespaces input")
    assert "The box \u201cHide system namespaces\u201d hides 1 more." in browser.texts("#namespaces .note")


def test_every_case_of_a_finding_is_searched(browser, show):
    show()
    search(browser, DOWN[4])
    assert browser.texts(".finding h3")[0] == "GPU nodes that are not ready show 1"
    assert browser.texts(".finding li b")[0] == DOWN[4]
    show(view=f"#?node={DOWN[5]}")
    assert browser.texts(".finding li b")[0] == DOWN[5]


def test_the_view_is_in_the_address_and_can_be_left(browser, show):
    show(**LAPTOP)
    browser.act(".finding a", text="show 6")
    sort(browser, "nodes", "Node")
    sort(browser, "nodes", "Node")
    address = browser.evaluate("location.hash")
    assert address == "#nodes?finding=gpu_node_not_ready&nodes.sort=-node"

    def seen():
        return (
            names(browser, "nodes"),
            browser.texts(".chip"),
            browser.act("#search", "value"),
            in_view(browser, "#nodes h2"),
        )

    shown = (DOWN[::-1], ["GPU nodes that are not ready"], "", True)
    assert seen() == shown
    assert "kubectl describe node" in browser.texts("#nodes .banner")[0]
    assert browser.texts("#nodes .cause")[0].startswith(f"2 x {L4}, not ready")
    browser.reload()
    assert seen() == shown
    browser.back()
    assert (browser.texts(".chip"), in_view(browser, ".answer")) == ([], True)
    browser.act("#nodes .opener[aria-label$='down-1']")
    assert "kubectl describe node" in browser.texts("#nodes .details .remedy")[0]
    show(view=address, **PHONE)
    assert seen() == (shown[0][:5], *shown[1:])
    browser.act(".chip")
    assert (browser.evaluate("location.hash"), in_view(browser, "#nodes h2")) == ("#nodes?nodes.sort=-node", True)


def test_an_address_from_another_report_breaks_nothing(browser, show):
    show(view="#constructor?gpus.page=99&nodes.page=x&nodes.sort=-nothing&timeline.days=%&else=1")
    assert (browser.texts("#gpus .pager span")[0], len(names(browser, "nodes"))) == ("16\u201326 of 26", 12)
    show(view="#nodes?finding=gone&cluster=__proto__")
    assert (browser.texts("#status"), browser.texts(".chip")) == (["Nothing matches"], ["gone", "cluster: __proto__"])
    browser.act(".chip", text="gone")
    assert "unknown" in answers(browser)


def test_figures_sort_among_their_like_and_details_have_units(browser, show):
    prices = (("a", 9, "USD"), ("b", 100, "JPY"), ("c", 5, "JPY"))
    show(report_of(campus(), machines=[machine(name, hourly_cost=cost, currency=it) for name, cost, it in prices]))
    sort(browser, "machines", "An hour")
    assert names(browser, "machines") == ["b", "c", "a"]
    sort(browser, "grants", "Amount")
    amounts = [amount for (amount,) in cells(browser, "grants", "Amount")]
    assert amounts[:8] == [*["384 GiB"] * 2, *["1 GiB"] * 2, *["48 cores"] * 2, *["9 cores"] * 2]
    sort(browser, "quotas", "Held")
    held = [each for each in cells(browser, "quotas", "Resource", "Held") if each[1].isdigit()]
    assert held[:4] == [(f"{A100}/1g.10gb", "7"), (f"{A100}/1g.10gb", "1"), (H100, "5"), (L4, "2")]
    for section in ("namespaces", "grants", "nodes"):
        browser.act(f"#{section} .opener")
    assert {"memory quota384 GiB", "cpu quota48 cores", "amount384 GiB", "memory512 GiB"} <= {
        *browser.texts(".details dl div")
    }
    # Six that are down, and a Jetson.
    said = " ".join(browser.texts("#totals .note, .answer small"))
    assert re.findall(r"(?:Left out:|leave out) (\d+) GPU nodes", said) == ["7", "7"]


def test_print_has_every_row_up_to_a_limit_that_it_states(browser, show):
    show()
    browser.evaluate("addEventListener('beforeprint', () => (window.rows = gpus.querySelector('tbody').rows.length))")
    browser.print()
    assert (browser.evaluate("window.rows"), len(names(browser, "gpus"))) == (26, 15)
    show(report_of(large_cluster(64)))
    browser.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (len(names(browser, "gpus")), browser.texts("#gpus .pager span")[0][:12]) == (500, "1\u2013500 of 512")


def test_labels_and_names_can_be_read_on_narrow_screens(browser, show):
    show(**SMALL_PHONE)
    each_slice = "[...document.querySelectorAll('.card .slice')].map((it) => {})"
    assert min(browser.evaluate(each_slice.format("parseFloat(getComputedStyle(it).fontSize)"))) >= 11
    fits = "[...it.children].every((part) => part.offsetWidth <= it.clientWidth)"
    assert set(browser.evaluate(each_slice.format(fits))) == {True}
    show(width=768)
    assert max(browser.evaluate("[...document.querySelectorAll('.full .name')].map((it) => it.offsetHeight)")) < 25
