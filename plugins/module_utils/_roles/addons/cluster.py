"""One cluster's add-ons: comparing them, changing those that differ, and going back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..._base.errors import Conflict, FleetError, InvalidInput, Refused, Timeout
from ..._base.names import some_of
from ..._kube import addons, workloads
from ..._kube.addons import Change, Record
from ..._kube.client import Client
from ..._kube.helm_commands import Helm, Source
from ..._kube.objects import Difference, Manifest, title_of
from . import lock, volumes, waiting
from .applied import Applied
from .archives import Archives
from .hiding import Hider
from .model import Chart, Comparison, Manifests, Result, Wanted
from .releases import Release
from .resources import Identity, Resources

Installed = Release | Applied
# For one that nothing is done to, and that may be just restarting.
_PATIENCE = 30


@dataclass
class Report:
    """`earlier` has, by key, what each add-on that was changed would go back to. That holds secrets."""

    results: dict[str, Result] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failure: FleetError | None = None
    earlier: dict[str, Any] = field(default_factory=dict, repr=False)
    changed: bool = False

    def due(self) -> list[Result]:
        return [result for result in self.results.values() if result["state"] == "due"]


@dataclass(frozen=True)
class Places:
    """Without `helm`, no chart can change."""

    kubeconfig: Path
    run_directory: Path
    helm: Path | None = None
    bundle: Path | None = None


class Cluster:
    """For one step."""

    def __init__(self, client: Client, wanted: Wanted, places: Places) -> None:
        self._client, self._wanted, self._resources, self._hide = client, wanted, Resources(client), Hider()
        self._helm = Helm(places.helm or Path("helm"), places.kubeconfig, self._hide)
        self._archives = Archives(self._helm, places.run_directory, places.bundle)
        self._listed = {addon.key: addon for addon in wanted.addons}
        self._unchanged: list[Installed] = []
        for addon in wanted.addons:
            for each in [addon.values] if isinstance(addon, Chart) else addon.objects:
                self._hide.learn(each, addon.show_values)
            if isinstance(addon, Chart) and isinstance(addon.source, Source):
                self._hide.learn({"password": addon.source.password})

    def plan(self, check_mode: bool, patient: bool) -> Report:
        """Changes nothing that runs. It only drops or corrects records that have become untrue."""
        report = Report()
        compared = self._compare_all(report, tidies=not check_mode)
        report.differences = [each for _, comparison in compared for each in comparison.differences]
        # An earlier one's change could mend what the API has against a later one.
        if check_mode and compared and (refusal := compared[0][1].refusal):
            self._fail(report, compared[0][0], "failed", Refused(refusal))
        elif check_mode:
            self._refuse_dropped_volumes([installed for installed, _ in compared], {}, report)
        self._look_at_the_rest(report, patient and not compared)
        return report

    def apply(self) -> Report:
        """It compares anew, since a wave may have kept it waiting. Nothing goes past a failure."""
        report = Report()
        with lock.held(self._client):
            due = [installed for installed, _ in self._compare_all(report, tidies=True)]
            # All of them first, so that a chart that is not to be had leaves everything as it is.
            charts = {
                each.record.key: self._archives.of(each.source(each.chart))
                for each in due
                if isinstance(each, Release) and each.chart
            }
            self._refuse_dropped_volumes(due, charts, report)
            for installed in due:
                if report.failure:
                    break
                try:
                    self._take(installed, charts, report)
                except FleetError as error:
                    self._fail(report, installed, "failed", error)
        # A connection that is lost now must not cost the account of what was done.
        try:
            self._look_at_the_rest(report, patient=False)
        except FleetError as error:
            report.failure = report.failure or error
        return report

    def go_back(self, applied: Report) -> Report:
        """From the changes that `apply` has reported, the last first."""
        report, earlier = Report(applied.results), applied.earlier
        with lock.held(self._client):
            records = addons.records(self._client)
            for key in reversed(list(earlier)):
                installed = self._installed(key, records)
                self._keep(installed, "changing", earlier[key])
                self._take_back(installed, earlier[key], Refused("its cluster failed after the change"), report)
        return report

    def _installed(self, key: str, records: Mapping[str, Record]) -> Installed:
        addon, record = self._listed.get(key), records.get(key)
        if addon:
            record = replace(record or Record(addon.name, addon.kind, ""), namespace=addon.namespace)
        record, timeout = record or records[key], addon.timeout if addon else self._wanted.timeout
        if record.kind == "chart":
            chart = addon if isinstance(addon, Chart) else None
            return Release(self._resources, record, chart, self._hide, self._helm, timeout)
        manifests = addon if isinstance(addon, Manifests) else None
        return Applied(self._resources, record, manifests, self._hide, self._identities, timeout)

    def _identities(self) -> list[Identity]:
        listed = (addon for addon in self._wanted.addons if isinstance(addon, Manifests))
        placed = (self._resources.placed(each, addon.namespace) for addon in listed for each in addon.objects)
        return [self._resources.identity(each) for each in placed]

    def _compare_all(self, report: Report, tidies: bool) -> list[tuple[Installed, Comparison]]:
        """Those that are due, in order. Raises before anything is changed if one is not ours to change."""
        records, due = addons.records(self._client), []
        self._refuse_clashes(records)
        # Custom resources go before the charts whose controllers must let them go.
        unlisted = sorted(records.keys() - self._listed.keys() - {*self._wanted.spared}, reverse=True)
        for key in (*self._listed, *unlisted):
            installed = self._installed(key, records)
            if key in unlisted and not installed.is_there():
                if tidies:
                    addons.forget(self._client, key)
            elif key in unlisted and not self._wanted.prune:
                report.results[key] = _result(installed, None, "unlisted")
            elif (comparison := installed.compare()).action:
                report.results[key] = _result(installed, comparison.action, "due")
                due.append((installed, comparison))
            else:
                report.results[key] = _result(installed, None, "applied")
                self._unchanged.append(installed)
                if tidies and records.get(key) != _record_of(installed, "done"):
                    self._keep(installed, "done")
        return due

    def _refuse_clashes(self, records: Mapping[str, Record]) -> None:
        counts = Counter(each for each in self._identities() if each[1] != "Namespace")
        if twice := ["/".join(filter(None, each[1:])) for each, count in counts.items() if count > 1]:
            raise InvalidInput(f"The manifests have these more than once: {some_of(twice)}. Keep one of each.")
        for key, record in records.items():
            moves = (chart := self._listed.get(key)) and record.kind == "chart" and chart.namespace != record.namespace
            if moves and Release(self._resources, record, None, self._hide, self._helm, 0).is_there():
                raise Conflict(
                    f"The chart {record.name} is installed in {record.namespace}, and Helm cannot move a release. "
                    "Take it off the list and run with addons_prune first, or give the new one another name."
                )

    def _refuse_dropped_volumes(self, due: Sequence[Installed], charts: Mapping[str, Path], report: Report) -> None:
        for installed in due:
            if isinstance(installed, Applied):
                objects = installed.wanted()
            elif installed.chart and (archive := charts.get(installed.record.key)):
                objects = installed.rehearsed(installed.chart, archive)
            else:
                continue
            if why := volumes.would_be_dropped(self._resources, objects):
                self._fail(report, installed, "failed", Refused(f"{why} No add-on was changed."))

    def _take(self, installed: Installed, charts: Mapping[str, Path], report: Report) -> None:
        key = installed.record.key
        installed.look_again()
        report.differences += installed.compare().differences
        if not (addon := self._listed.get(key)):
            report.changed, kept = True, installed.remove()
            addons.forget(self._client, key)
            report.results[key]["state"] = "removed"
            report.warnings += [f"These of {installed.record.name} stay, with their data: {some_of(kept)}."] * bool(
                kept
            )
            return
        earlier = installed.begin()
        self._keep(installed, "changing", earlier)
        report.changed = True
        try:
            if isinstance(installed, Applied):
                installed.change()
            elif installed.chart:
                installed.change(installed.chart, charts[key])
            objects = installed.wanted if isinstance(installed, Applied) else installed.objects
            if why := volumes.were_dropped(self._resources, objects()):
                raise Refused(why)
            if why := self._wait(installed, objects):
                raise Timeout(f"it did not get ready: {why}")
        except FleetError as error:
            self._take_back(installed, earlier, error, report)
            return
        installed.finish()
        self._keep(installed, "done")
        report.earlier[key] = earlier
        report.results[key] |= {"state": "ready" if addon.wait else "applied", "version": installed.version()}

    def _wait(self, installed: Installed, objects: Callable[[], Sequence[Manifest]]) -> str | None:
        if not self._listed[installed.record.key].wait:
            return None
        return waiting.why_not_ready(self._resources, objects(), self._hide, installed.timeout, self._wanted.settle)

    def _take_back(self, installed: Installed, earlier: Any, cause: FleetError, report: Report) -> None:
        said, report.changed = str(cause).rstrip("."), True
        try:
            installed.go_back(earlier)
            self._keep(installed, "rolled_back")
        except FleetError as error:
            state, outcome = "failed", f"It was NOT taken back: {error}"
            # Else the record says `changing`, which the next run takes up in the same way.
            with suppress(FleetError):
                self._keep(installed, "failed", earlier)
        else:
            state, outcome = "rolled_back", "It is back as it was." if earlier else "It was removed again."
            if earlier and (why := self._wait(installed, installed.objects)):
                outcome = f"It is back as it was, and that is not ready either: {why}"
            report.results[installed.record.key]["version"] = installed.version()
        self._fail(report, installed, state, type(cause)(f"{said}. {outcome}"))

    def _keep(self, installed: Installed, change: Change, earlier: Any = None) -> None:
        addons.keep(self._client, _record_of(installed, change, earlier if isinstance(earlier, int) else None))

    def _fail(self, report: Report, installed: Installed, state: Any, error: FleetError) -> None:
        report.results[installed.record.key] |= {"state": state, "problem": str(error)}
        report.failure = report.failure or type(error)(f"The {installed.record.kind} {installed.record.name}: {error}")

    def _look_at_the_rest(self, report: Report, patient: bool) -> None:
        for installed in self._unchanged:
            if self._listed[key := installed.record.key].wait:
                seconds = min(installed.timeout, _PATIENCE) * patient
                why = volumes.were_dropped(self._resources, installed.objects())
                why = why or waiting.why_not_ready(self._resources, installed.objects(), self._hide, seconds)
                report.results[key] |= {"state": "not_ready" if why else "ready", "problem": why}


def _record_of(installed: Installed, change: Change, back_to: int | None = None) -> Record:
    titles = _workloads(installed.objects())
    return replace(installed.record, version=installed.version(), change=change, workloads=titles, back_to=back_to)


def _workloads(objects: Iterable[Manifest]) -> list[str]:
    return [title_of(each) for each in objects if workloads.is_controller(each)]


def _result(installed: Installed, action: Any, state: Any) -> Result:
    record, chart = installed.record, installed.chart if isinstance(installed, Release) else None
    return {
        "name": record.name,
        "kind": record.kind,
        "namespace": record.namespace,
        "version": (chart.version if chart else None) or installed.version(),
        "action": action,
        "state": state,
        "problem": None,
    }
