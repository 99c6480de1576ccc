---
# The role is loaded only where it has work: for cards, for the labels of cards that are gone, or for a removal.
- name: Look for FPGAs
  vars:
    onboard_hosts: "{{ ansible_play_hosts | map('extract', hostvars) | list }}"
  ansible.builtin.set_fact:
    onboard_has_fpgas: >-
      {{ onboard_hosts | map(attribute='ansible_facts.accelfleet_node.fpgas', default=[]) | select | list | length > 0
         or onboard_hosts | selectattr('fpga_operator_custom_designs', 'defined') | list | length > 0
         or onboard_hosts | map(attribute='fpga_operator_state', default='present') | unique | list != ['present']
         or 'fpga-cards' in onboard_hosts | map(attribute='k3s_nodes.owners', default=[]) | flatten }}
  run_once: true

- name: Set up the FPGAs
  ansible.builtin.include_role:
    name: accelfleet.core.fpga_operator
  vars:
    # Nobody asked for them, so a node that works without its cards is not failed for them.
    fpga_operator_unasked: true
  when: onboard_has_fpgas
