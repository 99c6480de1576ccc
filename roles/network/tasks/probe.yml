---
# For a host of another profile, which needs a tunnel unless it has a route.
- name: Try to reach the server
  vars:
    network_target: "{{ _site_step.of[inventory_hostname].there }}"
  accelfleet.core.internal.server_reach_info:
    address: "{{ network_target.address }}"
    ports: ["{{ network_target.port }}", "{{ network_target.ssh }}"]
    timeout: 3
  register: network_there

# Its firewall may keep out a host that is routed all the same.
- name: Try it from the server's side
  vars:
    network_target: "{{ _site_step.of[inventory_hostname].back }}"
  accelfleet.core.internal.server_reach_info:
    address: "{{ network_target.address }}"
    ports: ["{{ network_target.port }}"]
    timeout: 3
  register: network_back
  delegate_to: "{{ _site_server }}"
  ignore_unreachable: true
  when:
    - network_target is not none
    - network_there.answers.values() | reject('eq', 'silent') | list | length == 0

- name: Note whether there is a route
  vars:
    network_answers: "{{ (network_there.answers.values() | list) + (network_back.answers | default({})).values() | list }}"
  accelfleet.core.internal.note:
    host: {reaches: "{{ network_answers | reject('eq', 'silent') | list | length > 0 }}"}
