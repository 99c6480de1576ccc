# Runs once in the image: the services' tables, Keystone's keys and first user, and Nova's cell.
. /lab/database.sh
for name in keystone glance placement nova nova_api nova_cell0 neutron cinder; do sql "create database $name"; done
sql "create user openstack@'127.0.0.1'; grant all on *.* to openstack@'127.0.0.1'"

keystone-manage db_sync
for keys in fernet credential; do keystone-manage ${keys}_setup --keystone-user root --keystone-group root; done
keystone-manage bootstrap --bootstrap-password operator --bootstrap-region-id SciNet \
    --bootstrap-public-url http://127.0.0.1:5000/v3 --bootstrap-internal-url http://127.0.0.1:5000/v3
glance-manage db_sync
placement-manage db sync
nova-manage api_db sync
nova-manage cell_v2 map_cell0
nova-manage cell_v2 create_cell --name cell1
nova-manage db sync
neutron-db-manage --config-file /etc/neutron/neutron.conf upgrade head
cinder-manage db sync

for host in plain-host gpu-host; do
    sql "insert into nova_api.host_mappings (cell_id, host) select id, '$host' from nova_api.cell_mappings where name = 'cell1'"
    # Neutron binds a port only where an agent has reported. A real one would make bridges, which nothing here uses.
    sql "insert into neutron.agents
         (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
         values (uuid(), 'Linux bridge agent', 'neutron-linuxbridge-agent', 'N/A', '$host', now(), now(), '2999-01-01', '{}')"
done
kill $database
wait
