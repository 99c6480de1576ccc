---
# dpkg_selections takes one package a task, and a driver has dozens.
- name: Hold with apt
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: dpkg.yml}
  vars:
    site_dpkg_command: "{{ ['apt-mark', 'hold'] + nvidia_toolkit_plan.hold }}"
