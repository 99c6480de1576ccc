---
# Changes nothing. One host asks for all of its cluster's, and the plan judges what could not be read.
- name: Look for NVIDIA's software in the cluster
  accelfleet.core.internal.gpu_software_info:
  register: nvidia_toolkit_found
  delegate_to: "{{ _site_server }}"
  when: _site_step.of[inventory_hostname].cluster
  failed_when: false
  ignore_unreachable: true

- name: Read which branches the driver's repositories have
  accelfleet.core.internal.driver_branches_info:
    repositories: "{{ _site_step.of[inventory_hostname].repositories }}"
  register: nvidia_toolkit_offered
  when: _site_step.of[inventory_hostname].repositories | length > 0
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note the answers
  accelfleet.core.internal.note:
    host:
      nvidia:
        software: "{{ nvidia_toolkit_found.software | default(none) }}"
        failure: "{{ nvidia_toolkit_found.msg | default(none) }}"
        branches: "{{ nvidia_toolkit_offered.branches | default({}) }}"
