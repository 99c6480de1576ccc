"""Types whose GPU is an NVIDIA vGPU. Only the cloud's own guest driver runs it, so onboard cannot set it up."""

from __future__ import annotations

import re
from dataclasses import replace

from ..profiles.model import AZURE
from .offerings import GPU, Offering

# In these families the sizes with whole cards are vGPUs too.
_OF_AZURE = re.compile(r"standard_(nv\w+_a10_v5|nc\w+_rtxpro6000bse_v6)")
NEEDS_ITS_IMAGE = "its GPU is a vGPU, which only the cloud's GRID driver can run. Name an image that has that driver."


def with_vgpu(platform: str, offering: Offering) -> Offering:
    is_part = any(card.kind == GPU and card.is_set_up and card.fraction < 1 for card in offering.accelerators or ())
    is_named = platform == AZURE and _OF_AZURE.fullmatch(offering.name.lower())
    return replace(offering, vgpu=True) if is_part or is_named else offering
