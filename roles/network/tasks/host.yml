---
- name: Bring the host to its plan
  ansible.builtin.import_tasks: apply.yml
  vars:
    network_host: "{{ inventory_hostname }}"
    network_wanted:
      settings: "{{ network_plan.settings }}"
      peers: >-
        {{ {network_layout.gateway: network_layout.peer | combine({'public_key': _site_notes.gateway_key})}
           if network_plan.own else {} }}

- name: Note what the gateway needs to know of a worker
  accelfleet.core.internal.note:
    host:
      peer: {public_key: "{{ network_key }}", allowed: ["{{ network_plan.own.address }}/32"]}
  when: network_plan.own is not none
