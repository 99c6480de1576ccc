"""Packet rules in the forms that kube-proxy, flannel, kube-router and the CNI plugins give them, by table."""

K3S_RULES = {
    "filter": [
        ":KUBE-FORWARD - [0:0]",
        ":FLANNEL-FWD - [0:0]",
        '-A FORWARD -m comment --comment "kubernetes forwarding rules" -j KUBE-FORWARD',
        '-A FORWARD -m comment --comment "flanneld forward" -j FLANNEL-FWD',
        '-A FORWARD -m comment --comment "KUBE-ROUTER rule to ACCEPT traffic" -m mark --mark 0x20000 -j ACCEPT',
        "-A KUBE-FORWARD -m mark --mark 0x4000/0x4000 -j ACCEPT",
    ],
    "nat": [
        ":FLANNEL-POSTRTG - [0:0]",
        ":CNI-HOSTPORT-DNAT - [0:0]",
        ":CNI-DN-1 - [0:0]",
        '-A POSTROUTING -m comment --comment "flanneld masq" -j FLANNEL-POSTRTG',
        "-A PREROUTING -j CNI-HOSTPORT-DNAT",
        r'-A CNI-HOSTPORT-DNAT -p tcp -m comment --comment "dnat name: \"cbr0\" id: \"ab\"" -j CNI-DN-1',
    ],
}
OWN_RULES = {
    "filter": [
        "-A FORWARD -i flannel.1 -p udp -j DROP",
        '-A OUTPUT -p udp -m udp --dport 9 -m comment --comment "not -j KUBE-FORWARD here" -j DROP',
    ]
}
PODMAN_RULES = {
    "nat": [
        ":CNI-DN-2 - [0:0]",
        r'-A CNI-HOSTPORT-DNAT -p tcp -m comment --comment "dnat name: \"podman\" id: \"cd\"" -j CNI-DN-2',
    ]
}


def saved(*parts):
    """As iptables-save writes them."""
    lines = []
    for table in ("filter", "nat"):
        own = [line for part in parts for line in part.get(table, ())]
        lines += [f"*{table}", *sorted(own, key=lambda line: line[0] != ":"), "COMMIT"]
    return "".join(f"{line}\n" for line in lines)


# Of the form that Oracle Cloud's Ubuntu images have.
LAST_REJECT = """\
*filter
:INPUT ACCEPT [0:0]
:FORWARD ACCEPT [0:0]
:OUTPUT ACCEPT [0:0]
-A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT
-A INPUT -p icmp -j ACCEPT
-A INPUT -i lo -j ACCEPT
-A INPUT -p udp -m udp --sport 123 -j ACCEPT
-A INPUT -p tcp -m state --state NEW -m tcp --dport 22 -m comment --comment "ssh -j ACCEPT" -j ACCEPT
-A INPUT -j REJECT --reject-with icmp-host-prohibited
-A FORWARD -j REJECT --reject-with icmp-host-prohibited
COMMIT
"""
