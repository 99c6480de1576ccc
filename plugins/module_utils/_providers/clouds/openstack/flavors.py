"""What a flavor's extra specs say about its accelerators and architecture."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...._base.names import some_of
from ...catalog.offerings import AMD64, ARM64, FPGA, GPU, OTHER, Accelerator, architecture

_RESOURCE = re.compile(r"resources[\w-]*:(\w+)")
_TRAIT = re.compile(r"trait[\w-]*:HW_(?:ARCH_(\w+)|CPU_(X86|AARCH64)_\w+)")
_ARCHITECTURE_KEYS = ("capabilities:cpu_info:arch", "capabilities:cpu_arch", "cpu_arch")
_EQUALS = re.compile(r"\s*(?:s==|<in>|<or>)?\s*(\w+)\s*")
# Placement's standard classes say what kind a device is, and no more.
_KIND_OF_CLASS = {"VGPU": GPU, "PGPU": GPU, "FPGA": FPGA}


def flavor_architecture(specs: Mapping[str, str]) -> str | None:
    said = set()
    for key, value in specs.items():
        if (trait := _TRAIT.fullmatch(key)) and value == "required":
            said.add(architecture(trait[1]) if trait[1] else {"X86": AMD64, "AARCH64": ARM64}[trait[2]])
        elif key in _ARCHITECTURE_KEYS and (equal := _EQUALS.fullmatch(value)):
            said.add(architecture(equal[1]))
    return said.pop() if len(said) == 1 else None


def accelerators(
    specs: Mapping[str, str], aliases: Mapping[str, Accelerator | None]
) -> tuple[tuple[Accelerator, ...], set[str]]:
    """The flavor's devices, and the names among them that `aliases` does not explain.

    Requests made in one way add up. A device that is asked for in two ways, as a PCI alias and as a resource
    class, is the same device, so the larger count holds.
    """
    meanings = {_stem(name): device for name, device in aliases.items()}
    meanings |= {name.lower(): device for name, device in aliases.items()}
    devices: dict[object, Accelerator] = {}
    counts: defaultdict[object, Counter[str]] = defaultdict(Counter)
    standard: Counter[str] = Counter()
    unmapped = set()
    for way, name, count in _requests(specs):
        if name.lower() in meanings or _stem(name) in meanings:
            device = meanings[name.lower() if name.lower() in meanings else _stem(name)]
        elif way == "resources" and not name.startswith("CUSTOM_"):
            standard[name] += count
            continue
        else:
            device = Accelerator(OTHER, 1, model=name)
            unmapped.add(name)
        if device:
            same = (device.kind, _stem(device.manufacturer or ""), _stem(device.model or ""), device.fraction)
            devices.setdefault(same, device)
            counts[same][way] += count * device.count
    found = [replace(device, count=max(counts[same].values())) for same, device in devices.items()]
    for kind in (GPU, FPGA):
        classes = [name for name in standard if _KIND_OF_CLASS.get(name) == kind]
        nameless = sum(standard[name] for name in classes) - sum(each.count for each in found if each.kind == kind)
        if nameless > 0:
            found.append(Accelerator(kind, nameless))
            unmapped.update(classes)
    return tuple(sorted(found, key=lambda each: (each.kind, each.model or ""))), unmapped


def has_vgpu(specs: Mapping[str, str]) -> bool:
    return any((way, name) == ("resources", "VGPU") for way, name, _ in _requests(specs))


def unmapped_warning(name: str, flavors: list[str]) -> str:
    kind = _KIND_OF_CLASS.get(name)
    taken = f"a {kind.upper()} of unknown model" if kind == GPU else f"an accelerator of the kind `{kind or OTHER}`"
    return (
        f"{name}, which is in the flavors {some_of(flavors, 3)}, is listed as {taken}. Say what it is in the "
        f"profile's `accelerators`, such as {{{name}: {{kind: gpu, manufacturer: MAKER, model: MODEL}}}}, "
        f"or {{{name}: none}} if it is no accelerator."
    )


def _requests(specs: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    """The way in which each device is asked for, its name and its count."""
    for key, value in sorted(specs.items()):
        if key == "pci_passthrough:alias":
            for request in value.split(","):
                name, _, count = (part.strip() for part in request.partition(":"))
                if name and _count(count or "1"):
                    yield "pci", name, _count(count or "1")
        elif key == "accel:device_profile" and value.strip():
            yield "cyborg", value.strip(), 1
        elif (resource := _RESOURCE.fullmatch(key)) and _count(value):
            yield "resources", resource[1], _count(value)


def _count(text: str) -> int:
    return int(text) if text.strip().isdecimal() else 0


def _stem(name: str) -> str:
    """What the alias a100-80g and the class CUSTOM_A100_80G have in common."""
    return re.sub(r"\W", "_", name.lower()).removeprefix("custom_")
