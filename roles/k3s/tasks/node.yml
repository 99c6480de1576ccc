---
- name: Write the unit, config and token
  vars:
    k3s_wanted: "{{ lookup('accelfleet.core.internal.run', 'k3s_files') }}"
  accelfleet.core.internal.k3s_files:
    role: "{{ k3s_wanted.role }}"
    config: "{{ k3s_wanted.config }}"
    labels: "{{ k3s_wanted.labels }}"
    taints: "{{ k3s_wanted.taints }}"
    secret_config: "{{ k3s_wanted.secret_config }}"
    token: "{{ k3s_wanted.token | default(omit) }}"
    server_token: "{{ k3s_wanted.server_token }}"
    registries: "{{ k3s_wanted.registries | default(omit) }}"
    environment: "{{ k3s_wanted.environment | default(omit) }}"
    unit: "{{ k3s_wanted.unit | default(omit) }}"
    inherited: "{{ k3s_wanted.inherited }}"
    adopts: "{{ omit if k3s_wanted.adopts is none else k3s_wanted.adopts }}"
  register: k3s_written

- name: Copy the binary
  accelfleet.core.internal.upload:
    src: "{{ _site_notes.binaries[k3s_plan.architecture] }}"
    dest: /usr/local/bin/k3s
    mode: "0755"
  when: k3s_plan.needs_binary

# Those of firewall.yml, selinux.yml and bundle.yml that the host needs.
- name: Put in place what else K3s needs to start
  ansible.builtin.include_tasks: "{{ k3s_preparation }}.yml"
  loop: "{{ _site_plan.preparations }}"
  loop_control:
    loop_var: k3s_preparation

- name: Start K3s, or restart it if that is due
  accelfleet.core.internal.k3s_service:
    role: "{{ _site_role }}"
    data_dir: "{{ k3s_plan.data_dir }}"
    timeout: "{{ k3s_start_timeout }}"
    settle: "{{ k3s_settle_seconds }}"
    defer: "{{ site_turn.hosts | length > ansible_forks }}"
    unwritten: "{{ k3s_written.changed_files if ansible_check_mode else [] }}"
  register: k3s_started

# With more hosts than forks, all start first and then settle together.
- name: See K3s stay in service
  accelfleet.core.internal.k3s_service:
    role: "{{ _site_role }}"
    data_dir: "{{ k3s_plan.data_dir }}"
    timeout: "{{ k3s_start_timeout }}"
    settle: "{{ k3s_settle_seconds }}"
    wait_only: true
  when: k3s_started.settling
