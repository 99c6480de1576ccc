---
- name: Update apt's lists
  accelfleet.core.internal.timed:
    module: ansible.builtin.apt
    options:
      update_cache: true
      lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ nvidia_toolkit_proxy }}"

- name: List the kernels' headers
  ansible.builtin.command: apt-cache pkgnames linux-headers-
  register: nvidia_toolkit_listed
  changed_when: false

- name: Note those that apt lacks
  accelfleet.core.internal.note:
    host:
      not_offered: >-
        {{ (nvidia_toolkit_plan.build_packages + nvidia_toolkit_plan.optional) | difference(nvidia_toolkit_listed.stdout_lines) }}
