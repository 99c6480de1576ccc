---
- name: Reach the API
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: api.yml

- name: Make the cluster forget what these devices were
  accelfleet.core.internal.k3s_rejoin:
    kubeconfig: "{{ site_kubeconfig }}"
    nodes: >-
      {{ dict(k3s_newcomers | map('extract', hostvars, 'site_node_name')
         | zip(k3s_newcomers | map('extract', hostvars, ['k3s_plan', 'config', 'node-ip']))) }}
    timeout: "{{ k3s_start_timeout }}"
  register: k3s_rejoined
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note the names that other devices hold
  ansible.builtin.set_fact:
    k3s_namesakes: "{{ k3s_rejoined.namesakes }}"
