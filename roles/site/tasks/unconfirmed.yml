---
# A run ended between a change and its confirmation. A plan must not build on what a timer is about to take away.
- name: Undo the changes that no login has confirmed
  ansible.builtin.command:
    argv: [sh, "{{ _site_step.of[inventory_hostname][item] }}", undo]
  delegate_to: "{{ item }}"
  loop: "{{ _site_step.of[inventory_hostname] | list }}"
  register: site_undone
  changed_when: site_undone.rc == 0
  # Its timer may have come first.
  failed_when: false

- name: Read those hosts again
  accelfleet.core.internal.read_host:
  delegate_to: "{{ item }}"
  loop: "{{ _site_step.of[inventory_hostname] | list }}"
