---
- name: Give the kernel what the pods' traffic needs
  vars:
    preflight_mend: "{{ _site_step.of[inventory_hostname] }}"
  block:
    - name: Switch iptables to its legacy back end
      community.general.alternatives:
        name: "{{ item }}"
        path: "/usr/sbin/{{ item }}-legacy"
        state: selected
      loop: "{{ [] if preflight_mend.package else ['iptables', 'ip6tables'] }}"

    - name: Install the running kernel's extra modules
      when: preflight_mend.package is truthy
      block:
        - name: Install with dnf
          accelfleet.core.internal.timed:
            module: ansible.builtin.dnf
            options:
              name: "{{ preflight_mend.package }}"
              install_weak_deps: false
              lock_timeout: "{{ site_package_lock_timeout }}"
          environment: "{{ {'proxy': k3s_proxy, 'no_proxy': k3s_no_proxy} | accelfleet.core.decide('proxy_variables') }}"
      rescue:
        - name: Ask for a kernel whose modules are offered
          accelfleet.core.internal.report_findings:
            findings:
              - check: kernel
                problem: >-
                  {{ preflight_mend.package }} could not be installed:
                  {{ ansible_failed_result.failures | default([], true) | join(' ') or ansible_failed_result.msg | default('') }}
                remedy: If that release is no longer offered, run `dnf install kernel kernel-modules-extra`, reboot, and run again.
                code: not_found

    - name: Gather facts
      accelfleet.core.internal.read_host:
      when: not ansible_check_mode

    - name: Fail if modules are still missing
      vars:
        preflight_lacking: "{{ preflight_mend.modules | select('in', _site_facts.kernel.missing_modules) | list }}"
      accelfleet.core.internal.report_findings:
        findings:
          - check: kernel
            problem: "even with {{ preflight_mend.package }}, the kernel has no {{ preflight_lacking | join(', ') }}"
            remedy: Boot a kernel that has them.
      when: not ansible_check_mode and preflight_lacking | length > 0
