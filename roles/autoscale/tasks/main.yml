---
# The playbook then onboards the new machines, and ends with finish.yml.
- name: Refuse to guess the cluster
  accelfleet.core.internal.report_findings:
    findings:
      - check: config
        problem: "the inventory has the clusters {{ autoscale_clusters | join(', ') }}"
        remedy: Name one in autoscale_cluster.
        code: invalid_input
  when: not autoscale_name

- name: Make a private folder for this run
  accelfleet.core.internal.run_directory:
  register: autoscale_run

- name: Describe the hosts that new machines would be
  accelfleet.core.internal.autoscale_step:
    step: describe
    <<: &cluster
      cluster: "{{ autoscale_name }}"
      provider: "{{ omit if autoscale_provider in [none, ''] else autoscale_provider | string }}"
      inventory_clusters: "{{ autoscale_clusters }}"
      inventory_reads_store: "{{ accelfleet_reads_store | default(false) }}"
      host_store: "{{ autoscale_server.accelfleet_store | default(omit) }}"
      host_master_key_file: "{{ autoscale_server.accelfleet_master_key_file | default(omit) }}"
  register: autoscale_future

- name: Find the labels and taints that the inventory would give them
  accelfleet.core.internal.new_host_info:
    hosts: "{{ autoscale_future.outcome.hosts }}"
  register: autoscale_new

- name: Plan, buy and give back
  accelfleet.core.internal.autoscale_step:
    step: begin
    <<: *cluster
    run: "{{ autoscale_run.path }}"
    drain_timeout: "{{ autoscale_drain_timeout or omit }}"
    max_nodes: "{{ omit if autoscale_max_nodes in [none, ''] else autoscale_max_nodes | string }}"
    max_vcpus: "{{ omit if autoscale_max_vcpus in [none, ''] else autoscale_max_vcpus | string }}"
    max_hourly_cost: "{{ omit if autoscale_max_hourly_cost in [none, ''] else autoscale_max_hourly_cost | string }}"
    min_age: "{{ omit if autoscale_min_age in [none, ''] else autoscale_min_age | string }}"
    headroom: "{{ omit if autoscale_headroom in [none, ''] else autoscale_headroom }}"
    spot: "{{ omit if autoscale_spot in [none, ''] else autoscale_spot }}"
    new_hosts: "{{ autoscale_new.hosts }}"
    resume: "{{ autoscale_resume }}"
  register: autoscale_begun

- name: Read the inventory again, with the new machines
  ansible.builtin.meta: refresh_inventory

- name: Add those that it still lacks
  ansible.builtin.import_tasks: add_hosts.yml
