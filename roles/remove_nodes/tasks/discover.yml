---
- name: Discover the cluster again
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: finish

- name: Note that the nodes have left
  accelfleet.core.internal.note:
    cluster: {deleted: true}
