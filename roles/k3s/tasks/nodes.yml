---
- name: Work through the API
  when: k3s_has_cluster
  block:
    - name: Reach the API
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: api.yml

    - name: Wait for the nodes, and set their labels and taints
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      accelfleet.core.internal.node_metadata:
        kubeconfig: "{{ site_kubeconfig }}"
        owner: k3s
        nodes: >-
          {{ site_remaining[site_cluster] | map('extract', hostvars, ['k3s_plan', 'node'])
             | community.general.groupby_as_dict('name') }}
        timeout: "{{ k3s_start_timeout }}"
      register: k3s_nodes
      delegate_to: localhost
