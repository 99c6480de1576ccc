---
- name: Verify
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  tasks:
    - name: Gather facts
      accelfleet.core.node_facts:

    - name: Check that K3s runs, with NVIDIA's runtime where there is a GPU
      vars:
        node: "{{ ansible_facts.accelfleet_node }}"
      ansible.builtin.assert:
        that:
          - node.k3s.active
          - (node.k3s.default_runtime == 'nvidia') == (node.gpus | length > 0)
