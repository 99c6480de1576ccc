---
# After the inventory was read again. AWX's is a copy from before the job, so it still lacks the new machines.
- name: Describe the machines that the inventory lacks
  accelfleet.core.internal.autoscale_step:
    step: hosts
    cluster: "{{ autoscale_name }}"
    names: "{{ autoscale_lacking }}"
    host_store: "{{ autoscale_server.accelfleet_store | default(omit) }}"
    host_master_key_file: "{{ autoscale_server.accelfleet_master_key_file | default(omit) }}"
  register: autoscale_described
  when: autoscale_lacking | length > 0
  vars:
    autoscale_lacking: "{{ autoscale_begun.outcome.to_onboard | reject('in', groups.all) | list }}"

- name: Add them
  ansible.builtin.add_host:
    name: "{{ item.name }}"
    groups: "{{ item.groups }}"
  loop: "{{ autoscale_described.outcome.hosts | default([]) }}"
  loop_control:
    label: "{{ item.name }}"
  changed_when: false

- name: Give them their variables
  ansible.builtin.set_fact:
    "{{ item[1].key }}": "{{ item[1].value }}"  # noqa: var-naming
  delegate_to: "{{ item[0].name }}"
  delegate_facts: true
  loop: "{{ autoscale_described.outcome.hosts | default([]) | subelements('variables') }}"
  loop_control:
    label: "{{ item[0].name }}: {{ item[1].key }}"
