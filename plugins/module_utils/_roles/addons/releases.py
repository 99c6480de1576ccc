"""A chart on a cluster. Helm's own records say what is installed, whose it is, and what to go back to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..._base.errors import Conflict, Refused
from ..._base.names import some_of
from ..._kube import helm
from ..._kube.addons import Record
from ..._kube.helm_commands import Helm, Source
from ..._kube.objects import Manifest, title_of
from . import documents, hiding, waiting
from .model import MARK, Chart, Comparison
from .resources import Resources, is_job

_DIGEST = "accelfleet.io/chart"


@dataclass
class Release:
    """`chart` is None for one that is no longer listed. `program` is needed only for changes."""

    resources: Resources
    record: Record
    chart: Chart | None
    hide: hiding.Hider
    program: Helm
    timeout: int

    @cached_property
    def _history(self) -> list[helm.Revision]:
        history = helm.revisions(self.resources.client, self.record.namespace, self.record.name)
        for revision in history:
            self.hide.learn(revision.values, bool(self.chart and self.chart.show_values))
        return [] if history and history[0].status == "uninstalled" else history

    @property
    def _deployed(self) -> helm.Revision | None:
        return next((each for each in self._history if each.status == "deployed"), None)

    def look_again(self) -> None:
        vars(self).pop("_history", None)
        vars(self).pop("_rendered", None)
        self.resources.look_again()

    def is_there(self) -> bool:
        """And ours."""
        return bool(self._history) and self._history[0].labels.get(MARK) == self.record.name

    def version(self) -> str | None:
        return self._deployed.chart_version if self._deployed else None

    @cached_property
    def _rendered(self) -> list[Manifest]:
        rendered = documents.of_helm(self._deployed.manifest) if self._deployed else []
        for secret in (each for each in rendered if each["kind"] == "Secret"):
            self.hide.learn(secret)
        return rendered

    def objects(self) -> list[Manifest]:
        return [self.resources.placed(each, self.record.namespace) for each in self._rendered]

    def source(self, chart: Chart) -> Source | Path:
        """Without a version, the one that is installed stays."""
        stays = self._deployed and self._deployed.labels.get(_DIGEST) in (None, chart.digest) and not chart.version
        if stays and isinstance(chart.source, Source):
            return replace(chart.source, version=self.version())
        return chart.source

    def compare(self) -> Comparison:
        chart, old, title = self.chart, self._deployed, f"release/{self.record.namespace}/{self.record.name}"
        before = old and {"version": old.chart_version, "values": old.values}
        if not chart:
            return Comparison("remove", [(title, *hiding.sides(before or {}, None, False))])
        if self._history and not self.is_there() and not chart.take_over:
            raise Conflict(
                f"The cluster has a release {chart.name} in {chart.namespace} that is not ours. Give the add-on "
                "another name, or `take_over: true` to replace that release's chart and values."
            )
        source = self.source(chart)
        version = (source.version if isinstance(source, Source) else chart.version) or "the newest"
        if old and old.is_of(version, old.values):
            version = old.chart_version
        texts = hiding.sides(before, {"version": version, "values": chart.values}, chart.show_values)
        if not old:
            return Comparison("install", [(title, *texts)])
        if not self.is_there() or not old.is_of(version, chart.values) or old.labels.get(_DIGEST) != chart.digest:
            digests = (f"chart: {each or 'not ours'}\n" for each in (old.labels.get(_DIGEST), chart.digest))
            return Comparison("upgrade", [(title, next(digests) + texts[0], next(digests) + texts[1])])
        if self.record.is_unfinished or old is not self._history[0]:
            return Comparison("mend", [(title, "last change: unfinished\n", "")])
        objects = [each for each in self.objects() if not is_job(each)]
        if gone := [
            title_of(each) for each, live in zip(objects, self.resources.find(objects), strict=True) if not live
        ]:
            return Comparison("mend", [(title, f"gone: {some_of(gone)}\n", "")])
        return Comparison()

    def rehearsed(self, chart: Chart, archive: Path) -> list[Manifest]:
        """Nothing where Helm's dry run fails, as it does for a kind that the chart or an earlier add-on brings."""
        try:
            text = self.program.rehearse(chart.name, chart.namespace, archive, chart.values, self.timeout)
        except Refused:
            return []
        return [self.resources.placed(each, chart.namespace) for each in documents.of_helm(text)]

    def begin(self) -> int | None:
        """What to go back to: a revision, 0 for no release, or None if there is no way back."""
        old, earlier = self._deployed, self.record.back_to
        if not self._history:
            return 0
        if not self.record.is_unfinished or (old and not waiting.why_not_ready(self.resources, self.objects(), str)):
            return old.number if old else None
        # A first install that an earlier run left may hold data by now, so it is never uninstalled.
        return earlier if any(each.number == earlier for each in self._history) else None

    def change(self, chart: Chart, archive: Path) -> None:
        client, old = self.resources.client, self._deployed
        try:
            if (unfinished := helm.in_the_way(self._history)) and old:
                # This also undoes what the killed upgrade had done, of which the next would know nothing.
                self.program.roll_back(chart.name, chart.namespace, old.number, self.timeout)
            for revision in () if old else unfinished:
                client.delete(f"/api/v1/namespaces/{chart.namespace}/secrets/{revision.secret}")
            labels = {MARK: chart.name, _DIGEST: chart.digest}
            self.program.install(chart.name, chart.namespace, archive, chart.values, labels, self.timeout)
        finally:
            self.look_again()

    def go_back(self, revision: int | None) -> None:
        if revision is None:
            raise Refused("There is no earlier revision that is known to work.")
        if revision == 0:
            self.remove()
        elif self._history and self._history[0].number != revision:
            try:
                self.program.roll_back(self.record.name, self.record.namespace, revision, self.timeout)
            finally:
                self.look_again()

    def finish(self) -> None:
        """Helm has kept its own record."""

    def remove(self) -> list[str]:
        self.look_again()
        if self.is_there():
            self.program.uninstall(self.record.name, self.record.namespace, self.timeout)
            self.look_again()
        return []
