---
- name: Set up the servers whose turn it is
  when: inventory_hostname in k3s_turns[k3s_turn] | default([])
  block:
    - name: Stop after a server that has failed
      vars:
        k3s_failed: >-
          {{ k3s_turns[:k3s_turn] | flatten | map('extract', hostvars) | rejectattr('k3s_had_turn')
             | map(attribute='inventory_hostname') | list }}
      accelfleet.core.internal.report_findings:
        findings:
          - check: servers
            problem: "{{ k3s_failed[0] }} failed before it, so this server was left as it is"
            remedy: Mend that and run again.
      when: k3s_turn > 0 and k3s_failed | length > 0

    - name: Get what a new server needs from the others
      ansible.builtin.include_tasks: join_files.yml
      vars:
        k3s_joiners: ["{{ inventory_hostname }}"]
        k3s_joining_role: server
      when: k3s_joins

    - name: Note what they gave
      ansible.builtin.set_fact:
        k3s_from_server: "{{ k3s_server_files if k3s_joins else {} }}"
        k3s_namesake: "{{ k3s_namesakes[site_node_name] | default(none) if k3s_joins else none }}"

    - name: Set up the server
      ansible.builtin.include_tasks: node.yml

    - name: Let the next one go
      ansible.builtin.set_fact:
        k3s_had_turn: true
