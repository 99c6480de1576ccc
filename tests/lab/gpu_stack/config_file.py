"""The mig-parted file, read as strictly as the MIG manager reads it."""

import re

import yaml

KEY = "config.yaml"
BASIC_ENTRIES = {
    "all-disabled": [{"devices": "all", "mig-enabled": False}],
    "all-enabled": [{"devices": "all", "mig-enabled": True, "mig-devices": {}}],
}
_PROFILE = re.compile(r"(\d+c\.)?\d+g\.\d+gb([+-][a-z.,]+)?")


def render(entries):
    return yaml.dump({"version": "v1", "mig-configs": entries}, Dumper=yaml.CSafeDumper, sort_keys=False)


def parse(text):
    """The entries by name. There are none if any part of the file is malformed."""
    try:
        file = yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError:
        return {}
    if not isinstance(file, dict) or file.keys() != {"version", "mig-configs"} or file["version"] != "v1":
        return {}
    entries = file["mig-configs"]
    sound = isinstance(entries, dict) and all(
        entry and isinstance(entry, list) and all(map(_is_sound, entry)) for entry in entries.values()
    )
    return {str(name): entry for name, entry in entries.items()} if sound else {}


def targets(entry, card, cards):
    """(index, None or counts) in the order of the entry. Whatever matches no card is passed over."""
    return [
        (index, dict(rule["mig-devices"]) if rule["mig-enabled"] else None)
        for rule in entry
        if not _filters(rule) or card.pci_id.lower() in map(str.lower, _filters(rule))
        for index in range(cards)
        if rule["devices"] == "all" or index in rule["devices"]
    ]


def entry_of(layout):
    return [{"devices": [index], **_mode(counts)} for index, counts in enumerate(layout)]


def stock_entries(cards):
    """What the operator offers for these cards."""
    entries = dict(BASIC_ENTRIES)
    for card in cards:
        uniform = {f"all-{name.replace('+', '.')}": {name: card.most(name)} for name in card.profiles}
        for name, counts in (uniform | {"all-balanced": card.balanced}).items():
            entries.setdefault(name, []).append({"device-filter": [card.pci_id], "devices": "all", **_mode(counts)})
    return entries


def _mode(counts):
    return {"mig-enabled": False} if counts is None else {"mig-enabled": True, "mig-devices": dict(counts)}


def _filters(rule):
    given = rule.get("device-filter")
    return [] if given in (None, "") else [given] if isinstance(given, str) else given


def _is_list_of(kind, value):
    return isinstance(value, list) and all(type(each) is kind for each in value)


def _is_sound(rule):
    if not isinstance(rule, dict) or rule.keys() - {"devices", "device-filter", "mig-enabled", "mig-devices"}:
        return False
    counts = rule.get("mig-devices")
    return (
        (rule.get("devices") == "all" or _is_list_of(int, rule.get("devices")))
        and _is_list_of(str, _filters(rule))
        and isinstance(rule.get("mig-enabled"), bool)
        and (_are_counts(counts) if rule["mig-enabled"] else counts in (None, {}))
    )


def _are_counts(counts):
    return (
        isinstance(counts, dict)
        and all(_PROFILE.fullmatch(str(name)) and type(count) is int and count >= 0 for name, count in counts.items())
        and (not counts or any(counts.values()))
    )
