---
- name: Install with apt
  ansible.builtin.apt:
    name: "{{ item }}"
    update_cache: true
    install_recommends: false
    allow_downgrade: true
    allow_change_held_packages: true
    # Unattended upgrades often hold the lock on a device that has just booted.
    lock_timeout: 600
  environment: "{{ nvidia_toolkit_proxy }}"
  loop: "{{ nvidia_toolkit_transactions }}"
