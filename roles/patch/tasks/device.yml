---
- name: "{{ patch_titles[patch_step] }}"
  accelfleet.core.internal.patch_device:
    step: "{{ patch_step }}"
    packages: "{{ patch_packages }}"
    driver: "{{ patch_driver | default('', true) | string }}"
    reboot: "{{ patch_reboot if patch_step == 'survey' else patch_plan.reboot }}"
    index: "{{ lookup('ansible.builtin.file', patch_index, rstrip=false) if patch_index else omit }}"
    data_dir: "{{ _site_facts.k3s.data_dir }}"
    lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ nvidia_toolkit_proxy }}"
  register: patch_done
  vars:
    patch_titles:
      survey: Look for updates
      prepare: Download the updates
      install: Install the updates
      check: See that any new driver starts
      go_back: Put the earlier driver back
      settle: Drop any copy of the earlier driver
      tidy: Clear away what was prepared
