---
# dpkg_selections takes one package a task, and a driver has dozens.
- name: Hold with apt
  ansible.builtin.command:
    argv: "{{ ['apt-mark', 'hold'] + nvidia_toolkit_plan.hold }}"
  changed_when: true
