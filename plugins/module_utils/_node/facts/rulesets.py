"""The input and forward rules that neither ufw, firewalld, Kubernetes nor we made, from iptables and nftables."""

from __future__ import annotations

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from ..._base.files import text_or_empty
from .model import Condition, FilterRule, FirewallFacts, Ruleset

_HOOKS = ("input", "forward")
_KNOWN_CHAINS = re.compile(r"KUBE-|FLANNEL|CNI-|cali-|CILIUM|DOCKER|ACCELFLEET-")
_KNOWN_TABLES = re.compile(r"accelfleet$|firewalld|kube-|flannel|calico|cilium|docker")
_FLAGS = {
    **{"-p": "protocol", "-s": "source", "-d": "destination", "-i": "in", "-o": "out"},
    **{"--dport": "port", "--dports": "port", "--sport": "source_port", "--sports": "source_port"},
    **{"--state": "state", "--ctstate": "state"},
}
_TARGETS = {"ACCEPT": "accept", "DROP": "drop", "REJECT": "drop", "RETURN": "return"}
_NFT_FIELDS = {
    **{"l4proto": "protocol", "protocol": "protocol", "nexthdr": "protocol", "nfproto": "family", "state": "state"},
    **{"saddr": "source", "daddr": "destination", "dport": "port", "sport": "source_port"},
    **{"iif": "in", "iifname": "in", "oif": "out", "oifname": "out"},
}
_NFT_VERDICTS = {"accept": "accept", "drop": "drop", "reject": "drop", "return": "return"}
_NFT_FAMILIES = {"ip": [4], "ip6": [6], "inet": [4, 6]}
_UNKNOWN = Condition(field="unknown", values=[], negated=False)


def describe(root: Path, ask: Callable[..., str], firewalls: FirewallFacts) -> list[Ruleset]:
    """Only those that turn anything away. ufw, and firewalld on some systems, have iptables to themselves."""
    found = []
    chains = [it["chain"] for it in _listing(ask("nft", "-j", "list", "chains")) if "chain" in it]
    hooked = {(it["family"], it["table"]): it["name"] for it in chains if it.get("hook") in _HOOKS}
    for (family, table), chain in hooked.items():
        if family in _NFT_FAMILIES and not _KNOWN_TABLES.match(table) and not _is_of_iptables(family, chain):
            # A form of nft's that is new to us must not cost a device all its facts.
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                found.append(from_nft(family, table, ask("nft", "-j", "list", "table", family, table)))
    for version, program in () if any(firewalls.values()) else ((4, "iptables"), (6, "ip6tables")):
        # To ask the legacy back end would load it, and K3s would then take it for the one in use.
        legacy = "filter" in text_or_empty(root / f"proc/net/{program.replace('tables', '_tables')}_names")
        for back_end in ("nft", "legacy") if legacy else ("nft",):
            found.append(from_iptables(program, version, ask(f"{program}-{back_end}-save", "-t", "filter")))
    return [each for each in found if _refuses_anything(each)]


def from_iptables(program: str, version: int, saved: str) -> Ruleset:
    policies = dict(re.findall(r"^:(\S+) (\S+)", saved, re.MULTILINE))
    chains: dict[str, list[FilterRule]] = {name: [] for name in policies if not _KNOWN_CHAINS.match(name)}
    for line in re.findall(r"^-A .*", saved, re.MULTILINE):
        if (chain := line.split()[1]) in chains and (rule := _iptables_rule(line, chains)):
            chains[chain].append(rule)
    hooks = [(hook, hook.upper(), policies[hook.upper()].lower()) for hook in _HOOKS if hook.upper() in policies]
    return {
        "program": program,
        "table": "filter",
        "versions": [version],
        "hooks": [{"hook": hook, "chain": chain, "policy": policy} for hook, chain, policy in hooks],
        "chains": chains,
    }


def _iptables_rule(line: str, chains: Mapping[str, Any]) -> FilterRule | None:
    """None for one that decides nothing, as when it logs."""
    try:
        words = shlex.split(line)[2:]
    except ValueError:
        return None
    conditions: list[Any] = []
    negated = False
    for word, value in zip(words, [*words[1:], ""]):
        if word in ("-j", "-g"):
            verdict = _TARGETS.get(value) or ({"-j": "jump", "-g": "goto"}[word] if value in chains else None)
            return FilterRule(text=line, conditions=conditions, verdict=verdict, chain=value) if verdict else None
        if word in _FLAGS:
            field = _FLAGS[word]
            spelt = value.replace(":", "-") if field.endswith("port") else re.sub(r"\+$", "*", value)
            values = (spelt.lower() if field == "state" else spelt).split(",")
            conditions.append(Condition(field=field, values=values, negated=negated))
        elif word.startswith("-") and word not in ("-m", "--comment"):
            conditions.append(_UNKNOWN)
        negated = word == "!"
    return None


def from_nft(family: str, table: str, listed: str) -> Ruleset:
    listing = _listing(listed)
    sets = {f"@{it['set']['name']}": it["set"].get("elem", []) for it in listing if "set" in it}
    declared = [it["chain"] for it in listing if "chain" in it]
    chains: dict[str, list[FilterRule]] = {it["name"]: [] for it in declared}
    for rule in (it["rule"] for it in listing if "rule" in it):
        text = f"the rule with handle {rule['handle']} in the chain {rule['chain']}"
        chains[rule["chain"]] += _nft_rules(text, rule["expr"], sets)
    return {
        "program": "nft",
        "table": f"{family} {table}",
        "versions": _NFT_FAMILIES[family],
        "hooks": [
            {"hook": it["hook"], "chain": it["name"], "policy": it.get("policy", "accept")}
            for it in declared
            if it.get("hook") in _HOOKS
        ],
        "chains": chains,
    }


def _nft_rules(text: str, statements: list[dict[str, Any]], sets: Mapping[str, Any]) -> Iterator[FilterRule]:
    """A verdict map is a rule for each of its entries."""
    conditions: list[Condition] = []
    for kind, body in (pair for statement in statements for pair in statement.items()):
        if kind == "match":
            conditions += _nft_conditions(body["left"], body["op"], body["right"], sets)
        elif kind == "vmap" and isinstance(body["data"], dict):
            for key, verdict in body["data"]["set"]:
                entry = {"match": {"left": body["key"], "op": "==", "right": key}}
                for rule in _nft_rules(text, [entry, verdict], sets):
                    yield {**rule, "conditions": conditions + rule["conditions"]}
        elif kind == "vmap":
            yield {"text": text, "conditions": [*conditions, _UNKNOWN], "verdict": "accept", "chain": ""}
        elif kind in ("jump", "goto"):
            yield {"text": text, "conditions": conditions, "verdict": kind, "chain": body["target"]}
        elif kind in _NFT_VERDICTS:
            yield {"text": text, "conditions": conditions, "verdict": _NFT_VERDICTS[kind], "chain": ""}
        elif kind not in ("counter", "log"):
            conditions.append(_UNKNOWN)


def _nft_conditions(left: Mapping[str, Any], operator: str, right: Any, sets: Mapping[str, Any]) -> list[Condition]:
    subject = left.get("payload") or left.get("meta") or left.get("ct") or {}
    header, field = subject.get("protocol"), _NFT_FIELDS.get(subject.get("field") or subject.get("key") or "")
    # `tcp dport 22` says that it is TCP, and `ip saddr` that it is IPv4.
    implied = {"ip": ("family", "ipv4"), "ip6": ("family", "ipv6"), "ether": ("unknown", "")}.get(
        header or "", ("protocol", header or "")
    )
    conditions = [Condition(field=implied[0], values=[implied[1]], negated=False)] * (header not in (None, "th"))
    values = list(_nft_values(right, sets))
    if not field or operator not in ("==", "!=", "in") or "" in values:
        return [*conditions, _UNKNOWN]
    return [*conditions, Condition(field=field, values=values, negated=operator == "!=")]


def _nft_values(value: Any, sets: Mapping[str, Any]) -> Iterator[str]:
    """An empty one stands for a form that is not understood."""
    value = sets.get(value, value) if isinstance(value, str) else value
    if isinstance(value, list):
        yield from (text for member in value for text in _nft_values(member, sets))
    elif not isinstance(value, dict):
        yield str(value)
    elif "set" in value or "elem" in value:
        yield from _nft_values(value["set"] if "set" in value else value["elem"]["val"], sets)
    elif "prefix" in value:
        yield f"{value['prefix']['addr']}/{value['prefix']['len']}"
    else:
        yield "-".join(map(str, value.get("range", ())))


def _listing(text: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(text)["nftables"])
    except (KeyError, ValueError):
        return []


def _refuses_anything(ruleset: Ruleset) -> bool:
    verdicts = [rule["verdict"] for rules in ruleset["chains"].values() for rule in rules]
    return bool(ruleset["hooks"]) and "drop" in (*verdicts, *(hook["policy"] for hook in ruleset["hooks"]))


def _is_of_iptables(family: str, chain: str) -> bool:
    """nft lists those too, but cannot show their rules."""
    return family != "inet" and chain in ("INPUT", "FORWARD")
