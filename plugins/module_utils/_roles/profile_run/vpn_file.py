"""The vpn.yaml of a cluster profile's secret."""

from __future__ import annotations

from collections.abc import Mapping

from ..._base.errors import InvalidInput
from ..._base.names import shown
from ..._base.quantities import duration
from ..._input.fields import Fields
from ..._input.locations import Findings, Place
from ..._input.yaml_documents import read_documents
from .step import Vpn

KEY = "vpn.yaml"


def _time_limit(text: str) -> float:
    if not (seconds := duration(text)):
        raise InvalidInput(f"{shown(text)} is no time at all. Give more, or leave it out.")
    return seconds


_FIELDS = Fields({"image": str, "commands": str, "wait_timeout": _time_limit}, required=("image", "commands"))


def read_vpn(secret_name: str, secret: Mapping[str, str]) -> Vpn | None:
    if KEY not in secret:
        return None
    file, findings = f"{KEY} of the secret {secret_name}", Findings()
    text = secret[KEY].encode(errors="replace").decode("utf-8-sig")
    documents = [document for _, document in read_documents(text, file, findings)]
    findings.raise_faults()
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InvalidInput(f"{file} must be one mapping, with image, commands and, if you like, wait_timeout.")
    problems: list[str] = []
    values = _FIELDS.read(documents[0], problems)
    scripts = sorted(secret.keys() - {KEY})
    if "commands" in values and values["commands"] not in scripts:
        # Its value is not shown: it may be the script itself.
        problems.append(f"commands must name the key that holds the client's script. The others are {scripts}.")
    findings.faults_of(Place(file), "", problems)
    findings.raise_faults()
    return Vpn(values["image"], values["commands"], values.get("wait_timeout"))
