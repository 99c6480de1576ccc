---
- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Let the nodes in
  accelfleet.core.internal.restore_nodes:
    kubeconfig: "{{ _site_kubeconfig }}"
    step: readmit
    nodes: "{{ restore_awaited }}"
    forget: "{{ restore_plan.forget_passwords }}"
    timeout: "{{ restore_timeout }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
