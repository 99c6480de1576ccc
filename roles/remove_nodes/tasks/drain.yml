---
- name: Drain
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: drain

- name: Note whether the etcd member must go before K3s stops
  accelfleet.core.internal.note:
    cluster: {member_first: "{{ remove_nodes_stepped.member_first }}"}
