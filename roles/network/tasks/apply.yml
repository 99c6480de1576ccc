---
# Gives network_host what network_wanted holds, and leaves its public key in network_key.
- name: Set up the tunnel, routes and forwarding
  accelfleet.core.internal.node_network:
    settings: "{{ network_wanted.settings }}"
    peers: "{{ network_wanted.peers | default(omit) }}"
    drop: "{{ network_wanted.drop | default(omit) }}"
  register: network_applied
  delegate_to: "{{ network_host }}"

- name: Note the public key
  ansible.builtin.set_fact:
    network_key: "{{ network_applied.public_key }}"

- name: Install what is missing, and go on
  ansible.builtin.include_tasks: packages.yml
  when: network_applied.missing | length > 0 and not ansible_check_mode
