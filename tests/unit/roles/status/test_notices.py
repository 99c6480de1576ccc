"""Changes of state, sent by the real Apprise to a server on loopback."""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.findings import Finding
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import Gap
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.parts import UNCLAIMED_PART
from ansible_collections.accelfleet.core.plugins.module_utils._roles.status import changes, notices
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab.control_plane import free_ports
from tests.unit.roles.report.fleets import addon, machine

from .runs import down, host, judged, site

BOTH = ("critical", "warning")
PASSWORD = "hook-Pa55"


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.get(self.path, 200)
        self.server.meanwhile()
        self.server.got += [(self.path, notice)] * (status == 200)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox(fleet, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fleet.fleet_store()
    with ThreadingHTTPServer(("127.0.0.1", 0), Inbox) as server:
        server.got, server.statuses, server.meanwhile = [], {}, lambda: None
        server.url = f"json://bot:{PASSWORD}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def tell(fleet, urls, judgement):
    with fleet.opened() as store:
        return [notices.tell(store, each, judgement, BOTH) for each in notices.destinations(store, urls, None)]


def told_in_turn(*judgements, severities=BOTH):
    """For each run, the kinds that are new and those that are over."""
    told, said = {}, []
    for judgement in judgements:
        due = changes.since(told, judgement, severities)
        told = due.told
        said.append(({each["kind"] for _, each in due.new}, {kind for _, kind, _ in due.over}))
    return said


@pytest.mark.parametrize("cluster", ["oslo", None])
def test_a_stray_machine_is_not_over_because_its_cloud_gave_no_answer(cluster):
    stray = machine("m", cluster=cluster, code="unclaimed", launched=None, as_of=None)
    unlisted = judged(site(), gaps=[Gap(UNCLAIMED_PART, "not_read", "The cloud gave no answer.")])
    said = told_in_turn(judged(site(), machines=[stray]), unlisted, judged(site()))
    assert ["machine_unclaimed" in over for _, over in said] == [False, False, True]


def test_a_run_of_other_clusters_neither_repeats_nor_ends_a_machines_problem():
    stray = machine("m", cluster="oslo", code="unclaimed", launched=None, as_of=None)
    left = machine("n", cluster="gone", code="no_policy", launched=None, as_of=None)
    everything, others = judged(site(), machines=[stray, left]), judged(machines=[stray], whole=False)
    first, *later, last = told_in_turn(everything, others, everything, judged(whole=False))
    assert first[0] >= {"machine_unclaimed", "machine_unattended"}
    assert (later, last) == ([(set(), set())] * 2, (set(), {"machine_unclaimed"}))


def test_the_end_of_one_problem_is_no_success_while_another_lasts():
    still_down = judged(site(ready=False))
    told = changes.since({}, still_down, BOTH).told
    due = changes.since({"oslo": [*told["oslo"], ["addon_down", "shop"]]}, still_down, BOTH)
    assert (len(due.over), changes.message(due, still_down).tone) == (1, "warning")


def test_a_change_is_sent_once_and_so_is_its_end(fleet, inbox):
    for facts in (site(), site(ready=False), site(ready=False), site(), site()):
        tell(fleet, inbox.url, judged(facts))
    (_, first), (_, second) = inbox.got
    assert (first["type"], first["title"]) == ("failure", "accelfleet: oslo is unhealthy (problems: 1 new)")
    assert first["message"].startswith("CRITICAL oslo/w: not ready") and "-> Check the machine" in first["message"]
    assert (second["type"], second["message"]) == ("success", "OVER oslo/w [node_not_ready]")
    assert PASSWORD.encode() not in fleet.path.read_bytes()


def test_a_destination_that_fails_gets_it_later_and_the_other_not_again(fleet, inbox):
    urls, inbox.statuses = f"{inbox.url}/a {inbox.url}/b", {"/b": 503}
    _, failure = tell(fleet, urls, judged(down()))
    assert (
        isinstance(failure, Finding)
        and failure.problem == "URL 2 of status_notify_urls refused the notice with HTTP 503"
    )
    inbox.statuses = {}
    tell(fleet, urls, judged(down()))
    assert [path for path, _ in inbox.got] == ["/a", "/b"]


def test_a_run_beside_one_that_sends_keeps_quiet_and_a_killed_ones_notice_is_not_lost(fleet, inbox, monkeypatch):
    beside = []
    inbox.meanwhile = lambda: beside.extend(tell(fleet, inbox.url, judged(down())))
    tell(fleet, inbox.url, judged(down()))
    assert (len(inbox.got), beside) == (1, ["Another run is sending to URL 1 of status_notify_urls."])

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(notices, "_send", lambda *_: sys.exit())
        tell(fleet, inbox.url, judged(site()))
    later = time.time() + 121
    monkeypatch.setattr(time, "time", lambda: later)
    tell(fleet, inbox.url, judged(site()))
    assert [each["type"] for _, each in inbox.got] == ["failure", "success"]


def test_the_module_takes_the_urls_from_a_secret_and_sends_nothing_in_check_mode(fleet, inbox):
    fleet.fleet_secret(name="alerts", data={"chat": inbox.url})
    with fleet.opened() as store:
        store.write(CLUSTER, "one", None, {"api_url": f"https://127.0.0.1:{free_ports(1)[0]}"}, {"token": "t"})
    before, file = fleet.records(), fleet.folder / "fleet.prom"
    result = fleet.fleet_status(notify_secret="alerts", prometheus_file=str(file), check_mode=True)
    assert result["lines"][-1].startswith("Would tell chat of the secret alerts")
    assert (inbox.got, fleet.records(), file.exists()) == ([], before, False)
    result = fleet.fleet_status(notify_secret="alerts")
    assert (len(inbox.got), result["changed"], PASSWORD in json.dumps(result)) == (1, False, False)


def test_a_run_of_some_clusters_leaves_the_fleets_metrics(fleet):
    fleet.fleet_store()
    with fleet.opened() as store:
        for name, port in zip(("one", "two"), free_ports(2), strict=True):
            store.write(CLUSTER, name, None, {"api_url": f"https://127.0.0.1:{port}"}, {"token": "t"})
    file = fleet.folder / "fleet.prom"
    fleet.fleet_status(prometheus_file=str(file), backup_days="36h")
    whole = file.read_text()
    assert "it also has two" in fleet.fleet_status(prometheus_file=str(file), clusters="one")["lines"][-1]
    assert file.read_text() == whole


def test_metrics_that_cannot_be_written_fail_the_run_after_its_summary(fleet):
    result = fleet.fleet_status(prometheus_file=str(fleet.folder / "no such folder/fleet.prom"))
    assert ([each["check"] for each in result["findings"]], len(result["lines"])) == (["metrics"], 1)


@pytest.mark.parametrize("url", [f"nothing://{PASSWORD}", PASSWORD, f"json://u:{PASSWORD}@"])
def test_a_url_that_is_none_is_refused_without_being_shown(fleet, url):
    said = fleet.refusal("fleet_status", "invalid_input", notify_urls=[url])
    assert "URL 1 of status_notify_urls" in said and PASSWORD not in said


def test_without_apprise_it_says_what_to_install(fleet, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install apprise" in fleet.refusal("fleet_status", "refused", notify_urls="json://127.0.0.1")
    assert fleet.fleet_status()["findings"] == []


def test_a_problem_is_not_over_only_because_this_run_could_not_see_it():
    failing = [addon(ready=False, problem="0 of 1")]
    sick = site(host(disk={"read_only": True}), ready=False, addons=failing)
    blind = site(ready=False, gaps=[Gap("add-ons", "no_permission", "No.")])
    runs = [judged(sick), judged(down()), judged(site(name="rome")), judged(blind), judged(site(host(), addons=[]))]
    assert told_in_turn(*runs) == [
        ({"disk_full", "node_not_ready", "addon_down"}, set()),
        ({"cluster_down"}, set()),
        (set(), set()),
        ({"part_unread"}, {"cluster_down"}),
        (set(), {"disk_full", "node_not_ready", "addon_down", "part_unread"}),
    ]


def test_warnings_can_be_kept_out_and_an_ignored_problem_does_not_end():
    sick = site(host(reboot_reasons=["libc6"]), ready=False)
    runs = [judged(sick), judged(sick, ignore=["node_not_ready"]), judged(site(host()))]
    assert told_in_turn(*runs, severities=["critical"]) == [({"node_not_ready"}, set()), *[(set(), set())] * 2]


STATES = [judged(each) for each in (site(), site(ready=False), down(), site(host(state="stopped")), down(host()))]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(STATES), max_size=8))
def test_in_any_order_of_runs_a_problem_begins_and_ends_in_turn_and_a_repeat_says_nothing(runs):
    said, open_now = told_in_turn(*(each for run in runs for each in (run, run))), set()
    assert not any(new or over for new, over in said[1::2])
    for new, over in said:
        assert not new & open_now and over <= open_now
        open_now = (open_now | new) - over


def test_a_long_notice_still_names_every_cluster():
    judgement = judged(*(down(name=f"site-{number}") for number in range(40)))
    body = changes.message(changes.since({}, judgement, BOTH), judgement).body
    assert all(f"site-{number}" in body for number in range(40)) and body.count("CRITICAL") == 15
