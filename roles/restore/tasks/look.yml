---
- name: Read the record of an earlier restore, and what an upgrade has kept
  accelfleet.core.internal.k3s_restore:
    step: read
    data_dir: "{{ _site_facts.k3s.data_dir }}"
  register: restore_read

- name: Note what the host has
  accelfleet.core.internal.note:
    host:
      replaced: "{{ restore_read.replaced }}"
      found:
        name: "{{ inventory_hostname }}"
        node_name: "{{ _site_node_name }}"
        node_ip: "{{ k3s_node_ip | default(none, true) }}"
        firewall:
          manage_firewall: "{{ k3s_manage_firewall }}"
          close_ports: "{{ k3s_close_ports }}"
          site_cidrs: "{{ k3s_site_cidrs }}"
          api_allowed_cidrs: "{{ k3s_api_allowed_cidrs }}"
          extra_ports: "{{ k3s_extra_ports }}"
          fixed_address: "{{ k3s_fixed_address }}"
          device: "{{ accelfleet_device | default({}) }}"
          peers: "{{ site_inventory.clusters[_site_cluster].peers if _site_role == 'server' else [] }}"
        has_bundle: "{{ k3s_bundle is truthy }}"
        facts: "{{ _site_facts }}"
        previous: "{{ restore_read.previous }}"
        record: "{{ restore_read.record }}"
