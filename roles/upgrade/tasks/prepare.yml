---
- name: Gather facts
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: facts.yml

- name: Look for a switch that was cut short
  accelfleet.core.internal.k3s_binary:
  register: upgrade_device

- name: Ask the servers
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: servers.yml

- name: Get an API back that a killed run left down
  ansible.builtin.include_tasks: revive.yml
  when:
    - not ansible_check_mode
    - site_server_states.values() | select | selectattr('healthy') | list | length == 0

- name: Describe the host
  ansible.builtin.set_fact:
    upgrade_asked: {override: "{{ upgrade_version }}", pin: "{{ k3s_version }}"}
    upgrade_host: >-
      {{ {'name': inventory_hostname,
          'node': upgrade_k3s.config['node-name'] | default(site_node_name),
          'role': site_role,
          'k3s': upgrade_k3s,
          'cgroup_version': ansible_facts.accelfleet_node.cgroup.version,
          'switching': upgrade_device.trial | length > 0,
          'drain': upgrade_drain,
          'may_evict': upgrade_may_evict} }}

- name: Plan
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: upgrade, tasks: plan.yml}

- name: Note the host's part
  ansible.builtin.set_fact:
    upgrade_leader: "{{ site_leader }}"
    upgrade_target: "{{ hostvars[site_leader].upgrade_plan.target | default(none) }}"
    upgrade_step: "{{ hostvars[site_leader].upgrade_plan.steps[inventory_hostname] | default({}) }}"

- name: Stage the binary
  when:
    - upgrade_step.needs_binary | default(false)
    - not ansible_check_mode
  block:
    - name: Copy the binary beside the one that runs
      ansible.builtin.copy:
        src: "{{ hostvars[upgrade_leader].upgrade_downloaded.binaries[upgrade_step.architecture] }}"
        dest: "{{ upgrade_device.staging_path }}"
        owner: root
        group: root
        mode: "0755"
      diff: false

    - name: Check that it runs here
      accelfleet.core.internal.k3s_binary:
        state: staged
        version: "{{ upgrade_target }}"

- name: Say which binary would be put in place
  ansible.builtin.debug:
    msg: "K3s would go from {{ upgrade_step.before }} to {{ upgrade_target }}."
  changed_when: true
  when: ansible_check_mode and upgrade_step | length > 0

# Being an import, this also brings the defaults of the k3s role into the play.
- name: Stage the images
  ansible.builtin.import_role:
    name: accelfleet.core.k3s
    tasks_from: images.yml
  vars:
    k3s_images_version: "{{ upgrade_target }}"
    k3s_images_architecture: "{{ upgrade_step.architecture }}"
    k3s_images_data_dir: "{{ upgrade_k3s.data_dir }}"
  when: upgrade_bundle | length > 0 and upgrade_step | length > 0

- name: Take the snapshot
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: upgrade, tasks: begin.yml}

- name: Note that the host is ready for its turn
  ansible.builtin.set_fact:
    upgrade_state: waiting
    upgrade_snapshot_path: "{{ hostvars[upgrade_leader].upgrade_snapshot_path }}"
