"""What has changed since a destination was last told, and how to say it. No I/O."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..._base.names import some_of
from ..report.rule import CRITICAL
from .judging import FLEET, Judgement, Problem
from .summary import STATES

# By cluster, each problem's kind and subject. A cause may be worded anew at every run, so it is no part of that.
Told = Mapping[str, Sequence[Sequence[str]]]
# Most services cut a long message, or refuse it.
_MOST_PROBLEMS, _LONGEST_CAUSE = 15, 300


@dataclass(frozen=True)
class Changes:
    """`told` is what the destination knows once it has the message."""

    new: list[tuple[str, Problem]]
    over: list[tuple[str, str, str]]
    told: Told


@dataclass(frozen=True)
class Message:
    """`tone` is one of Apprise's types."""

    title: str
    body: str
    tone: str


def since(told: Told, judgement: Judgement, severities: Collection[str]) -> Changes:
    new, over, after = [], [], dict(told)
    for cluster, problems in judgement.problems().items():
        before = {(kind, subject) for kind, subject in told.get(cluster, ())}
        present = {(each["kind"], each["subject"]) for each in problems}
        news = [each for each in problems if (each["kind"], each["subject"]) not in before]
        news = [each for each in news if each["severity"] in severities]
        # One that is now ignored has not ended, and nobody wants to hear of it.
        absent = {each for each in before - present if not judgement.ignores(cluster, *each)}
        ended = {each for each in absent if judgement.could_see(cluster, *each)}
        new += [(cluster, each) for each in news]
        over += [(cluster, *each) for each in sorted(ended)]
        known = (before & present) | (absent - ended) | {(each["kind"], each["subject"]) for each in news}
        after[cluster] = [list(each) for each in sorted(known)]
    new.sort(key=lambda each: each[1]["severity"] != CRITICAL)
    return Changes(new, over, {cluster: known for cluster, known in after.items() if known})


def message(changes: Changes, judgement: Judgement) -> Message:
    healthy = {each["name"]: each["healthy"] for each in judgement.results["clusters"]}
    places = [*(cluster for cluster, _ in changes.new), *(cluster for cluster, _, _ in changes.over)]
    about = some_of(
        [f"{name} is {STATES[healthy[name]].lower()}" for name in dict.fromkeys(places) if name != FLEET], 3
    )
    counts = (changes.new and f"{len(changes.new)} new", changes.over and f"{len(changes.over)} over")
    lines = [
        f"{each['severity'].upper()} {_place(cluster, each['subject'])}: {each['cause'][:_LONGEST_CAUSE]} "
        f"[{each['kind']}]\n-> {each['remedy']}"
        for cluster, each in changes.new
    ]
    lines += [f"OVER {_place(cluster, subject)} [{kind}]" for cluster, kind, subject in changes.over]
    if more := lines[_MOST_PROBLEMS:]:
        rest = some_of(dict.fromkeys(cluster or "fleet" for cluster in places[_MOST_PROBLEMS:]), 40)
        lines[_MOST_PROBLEMS:] = [f"And {len(more)} more, in {rest}. The playbook status shows all."]
    severities = {each["severity"] for _, each in changes.new}
    is_well = not severities and all(healthy.get(name, True) for name in places)
    tone = "failure" if CRITICAL in severities else "success" if is_well else "warning"
    title = f"accelfleet: {about or 'the fleet'} (problems: {', '.join(str(each) for each in counts if each)})"
    return Message(title, "\n".join(lines), tone)


def _place(cluster: str, subject: str) -> str:
    return subject if cluster in (FLEET, subject) else f"{cluster}/{subject}"
