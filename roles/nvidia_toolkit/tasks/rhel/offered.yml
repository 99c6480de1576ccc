---
- name: List the packages that DKMS may need
  accelfleet.core.internal.timed:
    module: ansible.builtin.dnf
    options:
      list: "{{ item }}"
  environment: "{{ nvidia_toolkit_proxy }}"
  loop: "{{ nvidia_toolkit_plan.build_packages + nvidia_toolkit_plan.optional }}"
  register: nvidia_toolkit_listed

- name: Note those that dnf lacks
  accelfleet.core.internal.note:
    host:
      not_offered: "{{ nvidia_toolkit_listed.results | rejectattr('results') | map(attribute='item') | list }}"
