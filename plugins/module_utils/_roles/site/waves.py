"""Which running clusters are changed when: in waves, each in its window, and none after a failure. No I/O."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..._base.errors import InvalidInput
from ..._base.names import shown, some_of

_SIZE = re.compile(r"([+-]?[0-9]{0,9}\.?[0-9]{1,9})(%?)")
_MOST_NAMED = 20


@dataclass(frozen=True)
class Rule:
    """An item of rollout_waves: a `count` of clusters, a `percent` of those that change, or the `clusters` it names."""

    text: str
    count: int = 0
    percent: float = 0
    clusters: Collection[str] | None = None

    def size(self, total: int) -> int:
        return self.count or max(1, int(total * self.percent / 100))


REST = Rule("100%", percent=100)


def read_rules(items: Iterable[str], clusters_of: Callable[[str], Collection[str]]) -> list[Rule]:
    """`clusters_of` gives the clusters that a pattern names in the whole inventory."""
    rules = []
    for text in items:
        if size := _SIZE.fullmatch(text):
            number = float(size[1])
            if not (0 < number <= 100 if size[2] else number >= 1 and number.is_integer()):
                raise InvalidInput(f"rollout_waves has {shown(text)}. Give a whole number from 1, or 1% to 100%.")
            rules.append(Rule(text, percent=number) if size[2] else Rule(text, count=int(number)))
        elif clusters := clusters_of(text):
            rules.append(Rule(text, clusters=clusters))
        else:
            raise InvalidInput(
                f"rollout_waves has {shown(text)}, which matches no cluster, group or host of the inventory. "
                "Correct it: passing over it would change the other sites untried."
            )
    return rules


@dataclass(frozen=True)
class Wave:
    clusters: Sequence[str]
    # Others wait for it, so it has to prove itself.
    leads: bool
    # An earlier run changed these, and did not see them pass.
    earlier: bool = False


@dataclass
class Waves:
    rules: Sequence[Rule] = (REST,)
    max_failures: int = 0
    # Clusters that nobody depends on yet, those whose servers do not answer, and those that are marked as unproven.
    new: Collection[str] = ()
    offline: Collection[str] = ()
    unproven: Collection[str] = ()
    # For a role that has no waves.
    at_once: bool = False
    waiting: set[str] = field(default_factory=set)
    taken: list[Wave] = field(default_factory=list)
    # By cluster, why.
    left: dict[str, str] = field(default_factory=dict)
    _total: int = 0
    _next_rule: int = 0

    def lets_in(self, cluster: str) -> bool:
        return self.at_once or cluster in self.new or any(cluster in wave.clusters for wave in self.taken)

    def advance(self, failed: Collection[str], why_closed: Callable[[str], str | None]) -> Wave | None:
        """The next wave, once all before it have ended. Without one, no cluster is waiting any more."""
        if self.waiting and not self._total:
            self._total = len(self.waiting)
            if earlier := sorted({*self.unproven} - self.waiting):
                return self._take(earlier, earlier=True)
        broken = [name for wave in self.taken for name in wave.clusters if name in failed]
        if len(broken) > self.max_failures:
            return self._stop(f"{some_of(broken)} failed in an earlier wave")
        closed = {name: why for name in sorted(self.waiting) if (why := why_closed(name))}
        while self.waiting - closed.keys():
            rule, reserved = self._rule()
            if rule.clusters is None:
                free = sorted(self.waiting - closed.keys() - reserved, key=lambda it: (it not in self.unproven, it))
                chosen = free[: rule.size(self._total)]
            else:
                own = self.waiting.intersection(rule.clusters)
                chosen = sorted(own - closed.keys())
                self._leave({name: closed[name] for name in own - {*chosen}})
                if not chosen and rule.clusters and all(it in self.left or it in failed for it in rule.clusters):
                    return self._stop(f"the wave {rule.text} comes first, and none of it could be changed and proved")
            if chosen:
                return self._take(chosen)
        self._leave(closed)
        return None

    def lines(self, failed: Collection[str], check_mode: bool) -> Iterator[str]:
        if len(self.taken) > 1 or (self.taken and self.left):
            for number, wave in enumerate(self.taken, 1):
                yield f"Wave {number}: {some_of(wave.clusters, _MOST_NAMED)}{_remark(wave, failed, check_mode)}"
        sharing: dict[str, list[str]] = {}
        for name, why in sorted({**dict.fromkeys(self.offline, "offline"), **self.left}.items()):
            sharing.setdefault(why, []).append(name)
        verb = "Would be left" if check_mode else "Left"
        yield from (f"{verb} for a later run: {some_of(names, _MOST_NAMED)}: {why}" for why, names in sharing.items())
        if check_mode and self.left:
            yield "  What is shown above for those would wait, and none of their running nodes would change now."

    def _rule(self) -> tuple[Rule, set[str]]:
        """The next, and the clusters that later ones name. A size at the end is repeated."""
        later = self.rules[self._next_rule :]
        self._next_rule += 1
        if not later:
            return self.rules[-1] if self.rules and self.rules[-1].clusters is None else REST, set()
        return later[0], {name for rule in later[1:] for name in rule.clusters or ()}

    def _take(self, clusters: Sequence[str], earlier: bool = False) -> Wave:
        self.waiting -= {*clusters}
        self.taken.append(Wave(clusters, bool(self.waiting), earlier))
        return self.taken[-1]

    def _leave(self, reasons: dict[str, str]) -> None:
        self.left |= reasons
        self.waiting -= reasons.keys()

    def _stop(self, why: str) -> Wave | None:
        self._leave(dict.fromkeys(sorted(self.waiting), why))
        return None


def _remark(wave: Wave, failed: Collection[str], check_mode: bool) -> str:
    said = ", which an earlier run left unproven" if wave.earlier else ""
    if broken := [name for name in wave.clusters if name in failed]:
        return f"{said}. FAILED: {some_of(broken, _MOST_NAMED)}"
    return f"{said}. Passed" if wave.leads and not check_mode else said
