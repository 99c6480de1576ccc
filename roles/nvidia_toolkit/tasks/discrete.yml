---
- name: Reboot to get rid of nouveau
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: reboot.yml
  vars:
    site_reboot_reason: nouveau lets go of the cards only at a reboot
  when: nvidia_toolkit_facts.nvidia.nouveau and not nvidia_toolkit_facts.nvidia.driver_loaded

- name: Load the driver
  when: not ansible_check_mode and not nvidia_toolkit_facts.nvidia.driver_loaded
  block:
    - name: Load the kernel module
      ansible.builtin.command: modprobe nvidia
      changed_when: true
  rescue:
    - name: Say why the driver may not load
      accelfleet.core.internal.report_findings:
        findings:
          - check: driver
            problem: "it does not load: {{ ansible_failed_result.stderr | default(ansible_failed_result.msg, true) }}"
            remedy: >-
              {{ 'Secure Boot is on: enrol the key that signed the module, or turn it off.'
                 if nvidia_toolkit_facts.secure_boot else '`dkms status` and `dmesg` on the device say more.' }}

- name: Run Fabric Manager
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    state: started
    enabled: true
  when: nvidia_toolkit_facts.nvswitches > 0 and nvidia_toolkit_plan.missing | length == 0

- name: Let only the device plugin choose a pod's cards
  ansible.builtin.lineinfile:
    path: /etc/nvidia-container-runtime/config.toml
    regexp: '^\s*{{ item.key }}\s*='
    line: "{{ item.key }} = {{ item.value }}"
    insertbefore: BOF
    create: true
    mode: "0644"
  loop: "{{ nvidia_toolkit_plan.runtime_switches | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
