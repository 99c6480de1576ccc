"""What the script at get.k3s.io leaves on a host, in the shape that it has there."""

import shlex

from tests.lab.by_hand import await_parts, install_binary
from tests.lab.mirror import STABLE

UNIT = """\
[Unit]
Description=Lightweight Kubernetes
Documentation=https://k3s.io
Wants=network-online.target
After=network-online.target

[Install]
WantedBy=multi-user.target

[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-/etc/sysconfig/%N
EnvironmentFile=-/etc/systemd/system/{unit}.service.env
KillMode=process
Delegate=yes
User=root
# No limits: accounting for them costs the kernel time.
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
ExecStart=/usr/local/bin/k3s \\
    {role} \\
{arguments}
"""
KILLALL = """\
#!/bin/sh
data=${K3S_DATA_DIR:-/var/lib/rancher/k3s}
for unit in /etc/systemd/system/k3s*.service; do
    [ -s "$unit" ] && systemctl stop "${unit##*/}"
done
family() {
    for pid; do echo "$pid"; family $(pgrep -P "$pid"); done
}
family $(pgrep -f "^$data/data/[^/]*/bin/containerd-shim") | xargs -r kill -9
cut -d' ' -f2 /proc/self/mounts | grep -E '^(/run/k3s|/var/lib/kubelet/p|/run/netns/cni-)' | sort -r | xargs -rn1 umount
ip link delete cni0 2>/dev/null
ip link delete flannel.1 2>/dev/null
rm -rf /var/lib/cni
iptables-save | grep -Eiv 'KUBE-|CNI-|flannel' | iptables-restore
"""
UNINSTALL = """\
#!/bin/sh
/usr/local/bin/k3s-killall.sh
systemctl disable {unit}
rm -f /etc/systemd/system/{unit}.service /etc/systemd/system/{unit}.service.env
systemctl daemon-reload
find /usr/local/bin -lname k3s -delete
rm -rf /etc/rancher/k3s /run/k3s /run/flannel /var/lib/kubelet "${{K3S_DATA_DIR:-/var/lib/rancher/k3s}}"
rm -f /usr/local/bin/k3s /usr/local/bin/k3s-killall.sh "$0"
"""


def install_by_script(
    lab, host, role, arguments=(), env=None, version=STABLE, config_yaml=None, wait=True, unit_lines=""
):
    """As `curl -sfL https://get.k3s.io | ENV sh -s - ROLE ARGUMENTS`. `config_yaml` is the text of config.yaml."""
    unit = "k3s" if role == "server" else "k3s-agent"
    words = "".join(f"\t{_quoted(word)} \\\n" for word in arguments)
    variables = "".join(f"{name}={_quoted(value)}\n" for name, value in sorted((env or {}).items()))
    files = {
        f"/etc/systemd/system/{unit}.service": (UNIT.format(unit=unit, role=role, arguments=words) + unit_lines, "644"),
        f"/etc/systemd/system/{unit}.service.env": (variables, "600"),
        "/usr/local/bin/k3s-killall.sh": (KILLALL, "755"),
        f"/usr/local/bin/{unit}-uninstall.sh": (UNINSTALL.format(unit=unit), "755"),
    }
    if config_yaml is not None:
        files["/etc/rancher/k3s/config.yaml"] = (config_yaml, "644")
    install_binary(lab, host, version)
    steps = [
        *(f"printf %s {shlex.quote(text)} | install -Dm{mode} /dev/stdin {to}" for to, (text, mode) in files.items()),
        *(f"ln -sf k3s /usr/local/bin/{name}" for name in ("kubectl", "crictl", "ctr")),
        f"systemctl --quiet enable {unit}",
        f"systemctl restart {unit} {'' if wait else '--no-block'}",
    ]
    lab.on(host, " && ".join(steps), timeout=120)
    if wait:
        await_parts(lab, host)


def offline_script():
    """A stand-in for the script itself, as far as k3s-ansible uses it: the binary is there, and nothing is started."""
    return f"""\
#!/bin/sh
set -eu
[ "$INSTALL_K3S_SKIP_DOWNLOAD" = true ] && [ -x /usr/local/bin/k3s ]
set -- ${{INSTALL_K3S_EXEC:-server}}
role=$1 unit=k3s
shift
[ "$role" = server ] || unit=k3s-agent
cat > /etc/systemd/system/$unit.service <<END
{UNIT.format(unit="$unit", role="$role", arguments="$*")}END
install -m600 /dev/null /etc/systemd/system/$unit.service.env
for name in kubectl crictl ctr; do ln -sf k3s /usr/local/bin/$name; done
[ "${{INSTALL_K3S_SKIP_ENABLE:-}}" = true ] || systemctl --quiet enable $unit
"""


def _quoted(word):
    """Always in single quotes, needed or not."""
    return "'" + str(word).replace("'", "'\\''") + "'"
