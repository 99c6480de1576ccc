---
- name: Set up the gateway
  when: network_layout.gateway_settings is not none
  block:
    - name: Bring it to its plan
      ansible.builtin.import_tasks: apply.yml
      vars:
        network_host: "{{ network_layout.gateway }}"
        network_wanted: {settings: "{{ network_layout.gateway_settings }}", drop: "{{ network_layout.drop }}"}

    - name: Note its public key
      accelfleet.core.internal.note:
        cluster: {gateway_key: "{{ network_key }}"}

- name: Set up the site's nodes that are outside the play
  accelfleet.core.internal.node_network:
    settings: "{{ network_layout.outside[item] }}"
  delegate_to: "{{ item }}"
  loop: "{{ network_layout.outside | list }}"
