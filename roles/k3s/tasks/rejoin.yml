---
- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Make the cluster forget what these devices were
  accelfleet.core.internal.k3s_rejoin:
    kubeconfig: "{{ _site_kubeconfig }}"
    nodes: "{{ k3s_newcomers | items2dict(key_name='name', value_name='addresses') }}"
    timeout: "{{ k3s_start_timeout }}"
  register: k3s_rejoined
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Refuse a name that another device holds
  accelfleet.core.internal.note:
    findings: "{{ {'nodes': k3s_newcomers, 'addresses': k3s_rejoined.namesakes} | accelfleet.core.decide('namesakes') }}"
