---
- name: Show progress
  accelfleet.core.internal.show_lines:
    lines:
      - >-
        ==> Setting up K3s {{ 'on ' ~ inventory_hostname if site_role == 'server' and site_servers | length > 1
        else site_role ~ 's' }}, with {{ k3s_start_timeout }} s to start
  run_once: true

- name: Refuse a name that another device holds
  accelfleet.core.internal.report_findings:
    findings:
      - check: join
        problem: "the cluster has a node {{ site_node_name }} at {{ k3s_namesake }}, which is not this device's address"
        remedy: If this device replaces it, run remove_nodes for it first. Otherwise set another k3s_node_name.
        code: conflict
  when: k3s_namesake is truthy

- name: Open the firewall to the site
  ansible.builtin.include_tasks: firewall.yml
  when: k3s_manage_firewall | bool and k3s_plan.firewall is not none

- name: Install the SELinux policy
  ansible.builtin.include_tasks: selinux.yml
  when:
    - k3s_plan.config.selinux | default(false)
    - k3s_facts.os.family == 'rhel'
    - "'k3s-selinux' not in k3s_facts.packages"

- name: Write the unit, config and token
  accelfleet.core.internal.k3s_files:
    role: "{{ site_role }}"
    config: >-
      {{ {'config': k3s_plan.config, 'cgroup_version': k3s_facts.cgroup.version,
          'version': k3s_cluster_version if k3s_plan.needs_binary else k3s_facts.k3s.version}
         | accelfleet.core.decide('k3s_config_for_version') }}
    labels: "{{ k3s_plan.registration_labels }}"
    taints: "{{ k3s_plan.node.taints }}"
    secret_config: "{{ k3s_secret_texts.secret_config }}"
    token: "{{ k3s_texts.token | default(omit) }}"
    server_token: >-
      {{ (k3s_texts.server_token | default(k3s_token) or '') | string
         if site_role == 'server' and not k3s_facts.k3s.joined else '' }}
    registries: "{{ k3s_texts.registries | default(omit) }}"
    environment: "{{ k3s_texts.environment | default(omit) }}"
    inherited: "{{ k3s_inherited }}"
    adopts: "{{ omit if k3s_plan.adopts is none else k3s_plan.adopts }}"
  register: k3s_written
  vars:
    k3s_inherited: "{{ ['registries', 'environment'] | reject('in', k3s_secret_texts) | list if k3s_joins else [] }}"
    k3s_server_texts: >-
      {{ dict(k3s_from_server | zip(query('ansible.builtin.file',
         *(k3s_from_server.values() | map('basename') | map('regex_replace', '^', site_files ~ '/')), rstrip=false))) }}
    # What a joining node does not set it takes from its server, and lacks if the server does.
    k3s_texts: >-
      {{ {'registries': '', 'environment': ''} | combine(k3s_server_texts, k3s_secret_texts)
         if k3s_joins and k3s_has_cluster else k3s_secret_texts }}

- name: Copy the binary
  ansible.builtin.copy:
    src: "{{ k3s_binaries[k3s_plan.architecture] }}"
    dest: /usr/local/bin/k3s
    owner: root
    group: root
    mode: "0755"
  diff: false
  when: k3s_plan.needs_binary and not ansible_check_mode

- name: Say which binary would be copied
  ansible.builtin.debug:
    msg: "K3s {{ k3s_cluster_version }} for {{ k3s_plan.architecture }} would be installed."
  changed_when: true
  when: k3s_plan.needs_binary and ansible_check_mode

- name: Put the bundle's images in place
  ansible.builtin.include_tasks: images.yml
  vars:
    k3s_images_version: "{{ k3s_cluster_version if k3s_plan.needs_binary else k3s_facts.k3s.version }}"
    k3s_images_architecture: "{{ k3s_plan.architecture }}"
    k3s_images_data_dir: "{{ k3s_plan.data_dir }}"
  when: k3s_bundle is truthy

- name: Start K3s, or restart it if that is due
  accelfleet.core.internal.k3s_service:
    role: "{{ site_role }}"
    data_dir: "{{ k3s_plan.data_dir }}"
    timeout: "{{ k3s_start_timeout }}"
    unwritten: "{{ k3s_written.changed_files if ansible_check_mode else [] }}"
