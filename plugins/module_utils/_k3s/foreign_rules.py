"""Whether packet filters that we do not manage would turn a cluster's own traffic away. They are never changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network, summarize_address_range

from .._base.findings import Finding
from .._node.facts.model import Condition, FilterRule, Hook, Ruleset

_ANY_CLIENT_PORT = 45678
_MOST_DEPTH = 16


@dataclass(frozen=True)
class Flow:
    """A connection's first packet, which stands for all from the range `cidr`. Empty fields are not known."""

    hook: str
    cidr: str
    source: str
    destination: str
    port: str
    interface: str = ""
    out: str = ""
    # Whether it stands for every port.
    whole: bool = False

    @property
    def version(self) -> int:
        return 6 if ":" in self.source else 4


@dataclass(frozen=True)
class Refusal:
    """It is not `certain` if a rule that was not understood might have let the packet in first."""

    flow: Flow
    hook: Hook
    rule: str | None
    certain: bool


def check(rulesets: Sequence[Ruleset], flows: Sequence[Flow], may_block: bool) -> list[Finding]:
    findings = []
    for ruleset in rulesets:
        if refused := list(refusals(ruleset, flows)):
            findings.append(_finding(ruleset, refused, may_block and any(each.certain for each in refused)))
    return findings


def refusals(ruleset: Ruleset, flows: Sequence[Flow]) -> Iterator[Refusal]:
    for hook in ruleset["hooks"]:
        # Every CNI adds rules that accept its pods to this chain, so its policy is never reached. Docker sets it.
        policy = "accept" if hook["chain"] == "FORWARD" and ruleset["program"] != "nft" else hook["policy"]
        for flow in (it for it in flows if it.hook == hook["hook"] and it.version in ruleset["versions"]):
            doubts: list[FilterRule] = []
            rule = _deciding(ruleset, hook["chain"], flow, doubts, 0)
            if (rule["verdict"] if rule else policy) == "drop":
                yield Refusal(flow, hook, rule["text"] if rule else None, not doubts)


def _deciding(ruleset: Ruleset, chain: str, flow: Flow, doubts: list[FilterRule], depth: int) -> FilterRule | None:
    for rule in ruleset["chains"].get(chain, ()) if depth < _MOST_DEPTH else ():
        matches = {_matches(condition, flow) for condition in rule["conditions"]}
        if False in matches:
            continue
        if None in matches:
            doubts += [rule] * (rule["verdict"] != "drop")
        elif rule["verdict"] in ("accept", "drop"):
            return rule
        elif rule["verdict"] == "return":
            return None
        elif (inner := _deciding(ruleset, rule["chain"], flow, doubts, depth + 1)) or rule["verdict"] == "goto":
            return inner
    return None


def _matches(condition: Condition, flow: Flow) -> bool | None:
    port, _, protocol = flow.port.partition("/")
    field = condition["field"]
    own = {
        **{"source": flow.source, "destination": flow.destination, "in": flow.interface, "out": flow.out},
        **{"port": port.partition("-")[0], "source_port": str(_ANY_CLIENT_PORT), "protocol": protocol},
        **{"state": "new", "family": f"ipv{flow.version}"},
    }.get(field)
    if not own:
        return None
    try:
        return any(_holds(field, value, own) for value in condition["values"]) != condition["negated"]
    except ValueError:
        return None


def _holds(field: str, value: str, own: str) -> bool:
    first, _, last = value.partition("-")
    if field.endswith("port"):
        return int(first) <= int(own) <= int(last or first)
    if field in ("source", "destination"):
        ranges = summarize_address_range(ip_address(first), ip_address(last)) if last else [ip_network(value)]
        return any(ip_address(own) in each for each in ranges)
    return fnmatchcase(own, {"6": "tcp", "17": "udp"}.get(value, value))


def _finding(ruleset: Ruleset, refused: Sequence[Refusal], blocking: bool) -> Finding:
    is_nft = ruleset["program"] == "nft"
    causes = (
        (each.rule if is_nft else f"`{each.rule}`") if each.rule else f"the policy of the chain {each.hook['chain']}"
        for each in refused
    )
    traffic = (f"{'pods' if it.flow.whole else it.flow.port} from {it.flow.cidr}" for it in refused)
    verb = "turn" if any(each.certain for each in refused) else "may turn"
    where = f"the nftables table {ruleset['table']}" if is_nft else ruleset["program"]
    problem = f"rules in {where} {verb} away {', '.join(dict.fromkeys(traffic))}: {' and '.join(dict.fromkeys(causes))}"
    commands = "; ".join(dict.fromkeys(_allowing(ruleset, each) for each in refused))
    saved = "the file that loads that table" if is_nft else "the saved rules, such as those in /etc/iptables"
    remedy = f"Flush nothing. Run `{commands}`, and add the same to {saved}."
    unless = " k3s_manage_firewall: false makes this a warning." * blocking
    return Finding("firewall", problem, remedy + unless, blocking)


def _allowing(ruleset: Ruleset, refusal: Refusal) -> str:
    flow, chain = refusal.flow, refusal.hook["chain"]
    port, _, protocol = flow.port.partition("/")
    # What comes back to a pod from outside is forwarded too.
    ends = ("s", "d") if flow.hook == "forward" else ("s",)
    if ruleset["program"] == "nft":
        family, to = "ip6" if flow.version == 6 else "ip", "" if flow.whole else f" {protocol} dport {port}"
        rules = (
            f"nft insert rule {ruleset['table']} {chain} {family} {end}addr {flow.cidr}{to} accept" for end in ends
        )
    else:
        to = "" if flow.whole else f" -p {protocol} --dport {port.replace('-', ':')}"
        rules = (f"{ruleset['program']} -I {chain} -{end} {flow.cidr}{to} -j ACCEPT" for end in ends)
    return "; ".join(rules)
