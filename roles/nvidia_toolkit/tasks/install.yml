---
- name: Finish an interrupted dpkg run
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: dpkg.yml}
  vars:
    site_dpkg_command: [dpkg, --configure, --pending]
    # What is left over, such as a missing dependency, the installs below mend or report.
    site_dpkg_may_fail: true
  when: nvidia_toolkit_facts.dpkg_interrupted

- name: Install the driver
  when: nvidia_toolkit_plan.driver_transactions | length > 0
  block:
    - name: See that the host's own repositories have what builds it
      ansible.builtin.include_tasks: offered.yml
      when: nvidia_toolkit_plan.build_packages | length > 0

    - name: Add the driver's repository
      ansible.builtin.include_tasks: "{{ nvidia_toolkit_facts.os.family }}/repository.yml"
      vars:
        nvidia_toolkit_source: "{{ nvidia_toolkit_plan.driver_source }}"
      when: nvidia_toolkit_plan.driver_source is not none

    # Before the packages, so that it gets into the initramfs. With the record of packages, it marks the driver as ours.
    - name: Bar nouveau
      ansible.builtin.copy:
        dest: /etc/modprobe.d/accelfleet-nvidia.conf
        content: |
          # Managed by accelfleet.core, which installed the NVIDIA driver here.
          blacklist nouveau
        mode: "0644"

    - name: Install the driver's packages
      ansible.builtin.include_tasks: "{{ nvidia_toolkit_installer }}"
      vars:
        nvidia_toolkit_transactions: >-
          {{ nvidia_toolkit_plan.driver_transactions | map('reject', 'in', _site_host_notes.not_offered | default([]))
             | map('list') | list }}

- name: Find out which driver is there now
  accelfleet.core.internal.read_host:

- name: Add the toolkit's repository
  ansible.builtin.include_tasks: "{{ nvidia_toolkit_facts.os.family }}/repository.yml"
  vars:
    nvidia_toolkit_source: "{{ nvidia_toolkit_plan.toolkit_source }}"
  when: nvidia_toolkit_plan.toolkit_source is not none

- name: Install the toolkit and Fabric Manager
  ansible.builtin.include_tasks: "{{ nvidia_toolkit_installer }}"
  vars:
    nvidia_toolkit_transactions: "{{ [nvidia_toolkit_plan.toolkit, nvidia_toolkit_plan.fabric_manager] | select | list }}"
  when: nvidia_toolkit_transactions | length > 0

- name: Find out what is to be held
  accelfleet.core.internal.read_host:
