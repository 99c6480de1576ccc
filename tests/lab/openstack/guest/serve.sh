# Process 1 of the services' namespaces, which last until its input is closed.
export HOME=/tmp ERL_EPMD_ADDRESS=127.0.0.1 RABBITMQ_NODENAME=rabbit@localhost RABBITMQ_NODE_IP_ADDRESS=127.0.0.1
export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1 +sbwt none +sbwtdcpu none +sbwtdio none' RABBITMQ_LOGS=-
trap 'exit 1' TERM

# A service that ends takes all with it, so that nobody waits for it.
daemon() {
    log=/logs/$1.log && shift
    { "$@" || true; kill 1; } >>"$log" 2>&1 &
}
wsgi() {
    daemon "$1" uwsgi_python3 --http-socket "127.0.0.1:$2" --wsgi-file "/usr/bin/$1" --threads 4 --need-app \
        --buffer-size 65535 --add-header 'Connection: close'
}
# Debian has the services' scripts in packages that would each set up a unit.
start() {
    name=$1 module=$2 && shift 2
    daemon "$name" python3 -c "import sys; sys.argv[0] = '$name'; from $module import main; main()" "$@"
}

daemon rabbitmq /usr/lib/rabbitmq/bin/rabbitmq-server
. /lab/database.sh
wsgi keystone-wsgi-public 5000
wsgi placement-api 8778
start glance-api glance.cmd.api
echo

# The others read Keystone's catalog as they start, so they wait until the test has filled it, and for RabbitMQ.
read -r _
until ss -Hltn 'sport = 5672' | grep -q .; do sleep 0.5; done
start neutron-server neutron.cmd.eventlet.server --config-file /etc/neutron/neutron.conf
for part in api_os_compute conductor scheduler; do start "nova-$part" "nova.cmd.$part"; done
for host in plain-host gpu-host; do
    start nova-compute nova.cmd.compute --config-file /etc/nova/nova.conf --config-file "/etc/nova/$host.conf"
done
for part in api scheduler volume; do start "cinder-$part" "cinder.cmd.$part"; done
read -r _ || true
