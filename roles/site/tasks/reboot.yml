---
# For site_reboot_reason. A role with a switch of its own passes site_reboot_allowed.
# With site_must_return_fit, a host stays up if its next boot would lack the driver or K3s's files.
- name: Reboot, if that is allowed
  when: not ansible_check_mode
  block:
    - name: Stop for a reboot
      accelfleet.core.internal.report_findings:
        findings:
          - check: reboot
            problem: "{{ site_reboot_reason }}"
            remedy: Reboot the device and run again, or set preflight_allow_reboot to true.
      when: not site_reboot_allowed | default(preflight_allow_reboot) | default(false) | bool

    - name: See that a reboot is safe
      accelfleet.core.internal.k3s_reboot_info:
        moment: before
        role: server
        data_dir: "{{ _site_facts.k3s.data_dir }}"
        must_return_fit: "{{ site_must_return_fit | default(false) }}"
      when: _site_facts.k3s.datastore == 'etcd' or site_must_return_fit | default(false)

    - name: Show progress
      accelfleet.core.internal.show_lines:
        lines: ["==> {{ inventory_hostname }}: rebooting"]

    - name: Reboot
      accelfleet.core.internal.timed:
        module: ansible.builtin.reboot
        options:
          msg: "accelfleet.core: {{ site_reboot_reason }}"
          reboot_timeout: "{{ site_reboot_timeout }}"
      vars:
        # The reboot cuts its own connection. A retry would reach a host that boots fast, and reboot it again.
        ansible_ssh_retries: 0

    - name: Gather facts
      accelfleet.core.internal.read_host:
