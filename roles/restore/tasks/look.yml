---
- name: Gather facts
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: facts.yml

- name: Read the record of an earlier restore, and what an upgrade has kept
  accelfleet.core.internal.k3s_restore:
    step: read
    data_dir: "{{ ansible_facts.accelfleet_node.k3s.data_dir }}"
  register: restore_read

- name: Note what the host has
  ansible.builtin.set_fact:
    restore_host:
      name: "{{ inventory_hostname }}"
      node_name: "{{ site_node_name }}"
      node_ip: "{{ k3s_node_ip | default(none, true) }}"
      facts: "{{ ansible_facts.accelfleet_node }}"
      site_cidrs: "{{ k3s_site_cidrs | default([]) }}"
      previous: "{{ restore_read.previous }}"
      record: "{{ restore_read.record }}"
    restore_aside: "{{ restore_read.replaced }}"
