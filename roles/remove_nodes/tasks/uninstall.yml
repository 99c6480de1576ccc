---
- name: Clean the device as reset does
  ansible.builtin.import_role: {name: accelfleet.core.reset, tasks_from: uninstall.yml}
  vars:
    reset_keep_driver: "{{ remove_nodes_keep_driver }}"
