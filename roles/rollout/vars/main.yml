---
rollout_mark: /etc/rancher/k3s/unproven.json
# Those that answered when the run began.
rollout_servers: "{{ _site_server_states | dict2items | selectattr('value.joined', 'defined') | selectattr('value.joined') | map(attribute='key') | list }}"
