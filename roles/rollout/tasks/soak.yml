---
- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Watch the nodes and workloads
  accelfleet.core.internal.soak_info:
    kubeconfig: "{{ _site_kubeconfig }}"
    before: "{{ _site_notes.before_change }}"
    soak: "{{ _site_notes.soak }}"
  register: rollout_watched
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Fail a cluster that did not stay healthy
  accelfleet.core.internal.note:
    cluster_findings: "{{ rollout_watched.findings }}"

- name: Take the mark off one that did
  ansible.builtin.file:
    path: "{{ rollout_mark }}"
    state: absent
  delegate_to: "{{ item }}"
  loop: "{{ [] if rollout_watched.findings else rollout_servers }}"
