"""Sets up K3s and the NVIDIA packages without the product, for the tests of the lab itself."""

import time

import yaml

from tests.lab.k3s.service import PARTS_RUN
from tests.lab.lab import STABLE

UNIT = """\
[Service]
Type=notify
KillMode=process
Delegate=yes
Restart=always
RestartSec=5s
TimeoutStartSec=0
ExecStart=/usr/local/bin/k3s {role}

[Install]
WantedBy=multi-user.target
"""


def install_binary(lab, host, version):
    (lab.directory / "images/k3s").write_bytes(lab.mirror.asset(version).read_bytes())
    lab.on(host, "install /opt/lab/images/k3s /usr/local/bin/k3s")


def start_k3s(lab, host, role, config, wait=True, version=STABLE):
    """Install the stand-in as k3s.service, whatever its role, and start it afresh."""
    install_binary(lab, host, version)
    lab.on(host, "mkdir -p /etc/rancher/k3s/config.yaml.d")
    lab.on(host, "cat > /etc/systemd/system/k3s.service", input=UNIT.format(role=role))
    lab.on(host, "cat > /etc/rancher/k3s/config.yaml", input=yaml.safe_dump(config))
    lab.on(host, "systemctl --quiet enable k3s && systemctl stop k3s && journalctl --quiet --rotate --vacuum-time=1us")
    lab.on(host, f"systemctl start k3s {'' if wait else '--no-block'}", timeout=120)
    if wait:
        await_parts(lab, host)


def await_parts(lab, host):
    """A server's start is over for systemd long before its kubelet and its network run."""
    lab.on(host, f"timeout 90 sh -c 'until [ -e {PARTS_RUN} ]; do sleep 0.1; done'")


def add_apt_source(lab, host, name, key_url, repository_url):
    key = f"/usr/share/keyrings/{name}-{key_url.rpartition('/')[2]}".replace("gpgkey", "key.asc")
    source = f"deb [signed-by={key}] {repository_url} /"
    lab.on(host, f"curl -fsS -o {key} {key_url} && echo '{source}' > /etc/apt/sources.list.d/{name}.list")
    lab.on(host, "apt-get update --error-on=any")


def install_toolkit(lab, host):
    url = lab.mirror.variables["nvidia_toolkit_repo_url"]
    add_apt_source(lab, host, "toolkit", f"{url}/gpgkey", f"{url}/stable/deb/amd64")
    lab.on(host, "apt-get install --yes nvidia-container-toolkit")


def install_driver(lab, host, branch):
    url = lab.mirror.variables["nvidia_toolkit_driver_repo_url"] + "/debian12/x86_64"
    add_apt_source(lab, host, "cuda", f"{url}/cuda-archive-keyring.gpg", url)
    lab.on(host, f"apt-get install --yes nvidia-driver-pinning-{branch} && apt-get install --yes nvidia-open")


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.3)
    return result
