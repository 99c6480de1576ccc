"""The host's interfaces and addresses."""

import json
import subprocess

from .journal import Fatal


def ip(*arguments):
    return json.loads(subprocess.run(["ip", "-j", *arguments], capture_output=True).stdout or "[]")


def default_interface(family):
    return next((route["dev"] for route in ip(f"-{family}", "route", "show", "default") if "dev" in route), None)


def addresses(interface, family):
    """The global ones, in the kernel's order."""
    if not (links := ip("address", "show", "dev", interface)):
        raise Fatal(f"unable to find interface {interface}: no such network interface")
    wanted = {4: "inet", 6: "inet6"}[family]
    return [each for each in links[0]["addr_info"] if (each["family"], each["scope"]) == (wanted, "global")]
