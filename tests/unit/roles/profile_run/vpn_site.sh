#!/bin/bash
# Runs a command in a network with no route out. Beside it are an OpenVPN server at 192.0.2.1 and, behind that and
# reachable only through the tunnel, a web server at 10.99.0.1. The current folder has static.key and page.
# Start it as process 1 of PID, mount and network namespaces of its own, which end with it.
set -e
[ $$ = 1 ]
ip link set lo up
unshare --net sleep infinity &
far=$!
until [ "$(readlink /proc/$far/ns/net)" != "$(readlink /proc/1/ns/net)" ]; do sleep 0.02; done
there() { nsenter --target $far --net "$@"; }
ip link add near type veth peer name far netns $far
ip address add 192.0.2.2/24 dev near
ip link set near up
there ip address add 192.0.2.1/24 dev far
there ip link set far up
there openvpn --dev tun --proto tcp-server --ifconfig 10.99.0.1 10.99.0.2 --secret static.key --cipher AES-256-CBC \
    >server.log 2>&1 &
until grep -qs Listening server.log; do kill -0 $!; sleep 0.02; done
there "$PYTHON" -u -m http.server 8080 >web.log 2>&1 &
until grep -qs Serving web.log; do kill -0 $!; sleep 0.02; done
"$@"
