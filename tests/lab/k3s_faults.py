"""Making a host's K3s fail as a real one can. Each fault holds for every later start, until it is mended."""

from tests.lab.k3s.faults import DIRECTORY


def slow_import(lab, host, seconds):
    """The kubelet starts that much later, as after a large archive of images."""
    _ask(lab, host, "slow-import", seconds)


def fail_after_ready(lab, host, part, seconds):
    """`part` is a program's name, such as kubelet, kube-proxy or kube-scheduler."""
    _ask(lab, host, "after-ready", f"{part} {seconds}")


def fail_reset(lab, host):
    """--cluster-reset ends with status 0 before it has finished."""
    _ask(lab, host, "reset", "yes")


def mend(lab, host):
    lab.on(host, f"rm -rf {DIRECTORY}")


def _ask(lab, host, name, words):
    lab.on(host, f"mkdir -p {DIRECTORY} && echo {words} > {DIRECTORY / name}")
