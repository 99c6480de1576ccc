---
# Names of headers are derived from a kernel's. One that does not exist would fail a whole transaction.
- name: Ask the package manager
  ansible.builtin.include_tasks: "{{ nvidia_toolkit_facts.os.family }}/offered.yml"

- name: Stop if the driver cannot be built
  vars:
    nvidia_toolkit_lacking: "{{ nvidia_toolkit_plan.build_packages | intersect(_site_host_notes.not_offered) | sort }}"
  accelfleet.core.internal.report_findings:
    findings:
      - check: driver
        problem: "it cannot be built, as no repository of this host has {{ nvidia_toolkit_lacking | join(' or ') }}"
        remedy: >-
          {{ 'Enable EPEL, which has DKMS.' if nvidia_toolkit_lacking == ['dkms']
             else 'Upgrade the kernel and reboot, or install its headers and a driver yourself.' }}
        code: not_found
  when: nvidia_toolkit_lacking | length > 0
