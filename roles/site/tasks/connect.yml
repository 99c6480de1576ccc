---
- name: Find the clusters
  accelfleet.core.internal.inventory_check:
  register: site_inventory
  run_once: true

- name: Make a private folder for this run
  accelfleet.core.internal.run_directory:
  register: site_run
  run_once: true

- name: Note each host's place in its cluster
  vars:
    site_own: "{{ site_inventory.clusters[site_inventory.cluster_of[inventory_hostname]] }}"
  ansible.builtin.set_fact:
    site_connected: true
    site_has_facts: false
    site_has_api: false
    site_cluster: "{{ site_own.name }}"
    site_servers: "{{ site_own.servers }}"
    # Until servers.yml has asked them which is best.
    site_server: "{{ site_own.server }}"
    site_server_in_play: "{{ site_own.server in ansible_play_hosts_all }}"
    site_role: "{{ 'server' if inventory_hostname in site_own.servers else 'agent' }}"
    site_node_name: "{{ k3s_node_name | default(inventory_hostname | lower, true) }}"
    site_schedulable: >-
      {{ k3s_schedulable | bool if k3s_schedulable | default(none) not in [none, ''] else accelfleet_device.schedulable
         | default(inventory_hostname not in site_own.servers or site_own.hosts == site_own.servers) }}
    site_files: "{{ site_run.path }}/cluster-{{ site_own.name }}"

- name: List the hosts that this run may log in to
  ansible.builtin.set_fact:
    site_ssh_hosts: "{{ (ansible_play_hosts + site_inventory.servers) | unique }}"
    site_under_awx: "{{ {} | accelfleet.core.decide('under_awx') }}"
    site_host_keys: {names: {}, unknown: []}
  run_once: true

# Before the command is noted, since that may be stored.
- name: Check host keys, which AWX has turned off
  ansible.builtin.set_fact:
    ansible_ssh_host_key_checking: true
  delegate_to: "{{ item }}"
  delegate_facts: true
  loop: "{{ site_ssh_hosts if site_under_awx else [] }}"
  run_once: true

# Before the key files exist, so that the command still works when they are gone.
- name: Note how a person reaches each server
  ansible.builtin.set_fact:
    site_server_ssh: >-
      {{ dict(site_inventory.servers
         | zip(site_inventory.servers | map('extract', hostvars) | map('accelfleet.core.ssh_command'))) }}
  run_once: true

- name: Find the hosts whose keys are in Secrets
  ansible.builtin.set_fact:
    site_routes: >-
      {{ site_ssh_hosts | map('extract', hostvars) | selectattr('accelfleet_ssh', 'defined')
         | items2dict(key_name='inventory_hostname', value_name='accelfleet_ssh') }}
  run_once: true

- name: Use the keys from Secrets
  when: site_routes | length > 0
  run_once: true
  block:
    - name: Write the key files
      accelfleet.core.ssh_key_files:
        routes: "{{ site_routes }}"
        dest: "{{ site_run.path }}"
      register: site_keys
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Point each connection at its key
      ansible.builtin.set_fact:
        "{{ item[1].name }}": "{{ site_keys.connections[item[0]][item[1].field] }}"  # noqa: var-naming
      when: site_keys.connections[item[0]][item[1].field] is not none
      delegate_to: "{{ item[0] }}"
      delegate_facts: true
      loop: "{{ site_routes | product(site_settings) }}"
      loop_control:
        label: "{{ item[0] }}: {{ item[1].field }}"
      vars:
        site_settings:
          - {name: ansible_ssh_private_key_file, field: private_key_file}
          - {name: ansible_ssh_common_args, field: common_args}

- name: Use the host keys in the store
  ansible.builtin.include_tasks: host_keys.yml
  vars:
    site_checked: "{{ site_ssh_hosts }}"
    site_forgotten: "{{ site_forget_host_keys }}"
  when: site_under_awx
