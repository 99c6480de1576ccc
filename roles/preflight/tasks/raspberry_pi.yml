---
- name: Turn the cgroups on in cmdline.txt  # noqa: risky-file-permissions (FAT has no modes)
  ansible.builtin.copy:
    dest: "{{ _site_facts.raspberry_pi.cmdline_path }}"
    content: "{{ preflight_pi_cmdline }}"
    backup: true

- name: Reboot
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: reboot.yml
  vars:
    site_reboot_reason: the cgroups in cmdline.txt take effect only after a reboot

- name: Fail if the cgroups are still off
  accelfleet.core.internal.report_findings:
    findings:
      - check: cgroups
        problem: they are still off after a reboot
        remedy: Compare /proc/cmdline with cmdline.txt, since this board may boot from another file.
  when: not ansible_check_mode and preflight_pi_cmdline is truthy
