"""How a benchmark says whether it met a target."""


def verdict(target: str, met: bool) -> bool:
    print(f"Target ({target}): {'met' if met else 'MISSED'}", flush=True)
    return met
