---
- name: Reboot, if that is allowed
  when: not ansible_check_mode
  block:
    - name: Stop for a reboot
      accelfleet.core.internal.report_findings:
        findings:
          - check: reboot
            problem: "{{ site_reboot_reason }}"
            remedy: Reboot the device and run again, or set preflight_allow_reboot to true.
      when: not preflight_allow_reboot | default(false) | bool

    - name: Show progress
      accelfleet.core.internal.show_lines:
        lines: ["==> {{ inventory_hostname }}: rebooting"]

    - name: Reboot
      accelfleet.core.internal.timed:
        module: ansible.builtin.reboot
        options:
          msg: "accelfleet.core: {{ site_reboot_reason }}"
          reboot_timeout: "{{ site_reboot_timeout }}"

    - name: Gather facts
      accelfleet.core.internal.read_host:
