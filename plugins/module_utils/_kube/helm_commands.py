"""Running Helm. Values and passwords reach it through a pipe or a private file, never on its command line."""

from __future__ import annotations

import base64
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .._base import programs
from .._base.errors import Refused
from .._base.files import write_text

_HISTORY = "--history-max=10"
# They would lead Helm to another cluster or store than ours, or have it print the values.
_NOT_INHERITED = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER", "HELM_DEBUG")


@dataclass(frozen=True)
class Source:
    """`chart` is a name in `repo`, or without one an oci:// reference or the URL of an archive."""

    chart: str
    repo: str | None = None
    version: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    plain_http: bool = False


@dataclass(frozen=True)
class Helm:
    """`kubeconfig` is in a run's private folder. `hide` is applied to whatever Helm says of a failure."""

    program: Path
    kubeconfig: Path | None = None
    hide: Callable[[str], str] = str

    def pull(self, source: Source, dest: Path) -> None:
        title = " ".join(filter(None, (source.chart, source.version)))
        failure = f"The chart {title} was not fetched", "Check its version, its repository and this machine's proxy."
        with tempfile.TemporaryDirectory(dir=dest.parent) as scratch:
            options = [f"--destination={scratch}", f"--repository-cache={scratch}/cache"]
            options += [f"--version={source.version}"] * bool(source.version) + ["--plain-http"] * source.plain_http
            chart, logins = source.chart, Path(scratch, "logins")
            if source.username and source.repo:
                entry = {"name": "own", "url": source.repo, "username": source.username, "password": source.password}
                write_text(logins, json.dumps({"repositories": [entry]}), 0o600)
                options, chart = [*options, f"--repository-config={logins}"], f"own/{chart}"
                self._run(["repo", "update", options[1], options[-1], "--fail-on-repo-update-fail"], *failure)
            elif source.username:
                login = base64.b64encode(f"{source.username}:{source.password}".encode()).decode()
                write_text(logins, json.dumps({"auths": {urlsplit(chart).netloc: {"auth": login}}}), 0o600)
                options.append(f"--registry-config={logins}")
            elif source.repo:
                options.append(f"--repo={source.repo}")
            self._run(["pull", *options, "--", chart], *failure)
            next(path for path in Path(scratch).iterdir() if path.is_file() and path != logins).replace(dest)

    def render(self, name: str, namespace: str, chart: Path, values: Mapping[str, Any]) -> str:
        arguments = ["template", name, str(chart), f"--namespace={namespace}", "--skip-tests", "--values=-"]
        return self._run(arguments, f"The chart of {name} does not render", "Check its values.", json.dumps(values))

    def install(
        self,
        name: str,
        namespace: str,
        chart: Path,
        values: Mapping[str, Any],
        labels: Mapping[str, str] | None = None,
        timeout: int = 300,
    ) -> None:
        """Or upgrade. It waits for the chart's hooks, and for nothing else."""
        arguments = ["upgrade", "--install", name, str(chart), "--create-namespace", "--cleanup-on-fail", _HISTORY]
        arguments += ["--reset-values", "--values=-", *(f"--labels={key}={it}" for key, it in (labels or {}).items())]
        self._on_cluster(arguments, namespace, timeout, f"Helm did not install {name}", json.dumps(values))

    def rehearse(self, name: str, namespace: str, chart: Path, values: Mapping[str, Any], timeout: int) -> str:
        """What `install` would apply, with its hooks. Unlike `render`, it knows the cluster's version and objects."""
        arguments = ["upgrade", "--install", name, str(chart), "--dry-run=server", "--output=json", "--reset-values"]
        failure = f"Helm's dry run of {name} failed"
        said = self._on_cluster([*arguments, "--values=-"], namespace, timeout, failure, json.dumps(values))
        try:
            release = json.loads(said)
        except ValueError:
            raise Refused(f"{failure}: its answer is no JSON.") from None
        event = "install" if release.get("version") == 1 else "upgrade"
        hooks = [each for each in release.get("hooks") or () if {f"pre-{event}", f"post-{event}"} & {*each["events"]}]
        return "\n---\n".join(each.get("manifest") or "" for each in (release, *hooks))

    def roll_back(self, name: str, namespace: str, revision: int, timeout: int) -> None:
        arguments, failure = ["rollback", name, str(revision), _HISTORY], f"Helm did not roll {name} back"
        try:
            self._on_cluster(arguments, namespace, timeout, failure)
        except Refused as error:
            # It trips over an object that the failed upgrade had yet to delete, but only once.
            if "with the name" not in str(error):
                raise
            self._on_cluster(arguments, namespace, timeout, failure)

    def uninstall(self, name: str, namespace: str, timeout: int = 300) -> None:
        self._on_cluster(["uninstall", name], namespace, timeout, f"Helm did not uninstall {name}")

    def _on_cluster(self, arguments: list[str], namespace: str, timeout: int, failure: str, stdin: str = "") -> str:
        where = [f"--kubeconfig={self.kubeconfig}", f"--namespace={namespace}", f"--timeout={timeout}s"]
        return self._run([*arguments, *where], failure, "", stdin)

    def _run(self, arguments: list[str], failure: str, remedy: str, stdin: str = "") -> str:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        if self.kubeconfig:
            # Else each tunnel's port would leave a folder in ~/.kube/cache.
            environment["KUBECACHEDIR"] = f"{self.kubeconfig}.cache"
        return programs.run([self.program, *arguments], failure, remedy, stdin, self.hide, env=environment)
