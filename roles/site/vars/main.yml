---
# What the run knows, once read.yml has run. Each is worked out where it is used, so it is never stale.
site_facts: "{{ lookup('accelfleet.core.internal.run', 'facts') }}"
site_place: "{{ lookup('accelfleet.core.internal.run', 'place') }}"
site_cluster: "{{ site_place.cluster }}"
site_role: "{{ site_place.role }}"
site_servers: "{{ site_place.servers }}"
site_node_name: "{{ site_place.node_name }}"

# The server that the run works with, and what each server said of its K3s.
site_lead: "{{ lookup('accelfleet.core.internal.run', 'lead') }}"
site_server: "{{ site_lead.server }}"
site_server_in_play: "{{ site_lead.in_play }}"
site_server_states: "{{ site_lead.states }}"
# The same for the cluster's servers and its hosts in this run.
site_k3s_states: "{{ lookup('accelfleet.core.internal.run', 'k3s_states') }}"

# What steps have noted of this cluster, and of this host.
site_notes: "{{ lookup('accelfleet.core.internal.run', 'notes') }}"
site_host_notes: "{{ lookup('accelfleet.core.internal.run', 'host_notes') }}"
# This cluster and all clusters, with each host's notes and failure.
site_outcome: "{{ lookup('accelfleet.core.internal.run', 'outcome') }}"
site_outcomes: "{{ lookup('accelfleet.core.internal.run', 'outcomes') }}"
# By host, why it fails at the end. A role whose summary knows better passes its own to finish.yml.
site_failures: "{{ site_pass.failures }}"
# What the plan gave the step that is being taken.
site_step: "{{ site_turn.details[site_turn.hosts[inventory_hostname]] }}"

# From onboarding's plan: this host's, and the cluster's nodes that have not failed.
site_plan: "{{ lookup('accelfleet.core.internal.run', 'plan') }}"
site_nodes: "{{ lookup('accelfleet.core.internal.run', 'nodes') }}"

site_files: "{{ site_run.path }}/cluster-{{ site_cluster }}"
site_kubeconfig: "{{ site_files }}.kubeconfig"
