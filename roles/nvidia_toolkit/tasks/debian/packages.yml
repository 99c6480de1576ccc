---
- name: Update apt's lists
  accelfleet.core.internal.timed:
    module: ansible.builtin.apt
    options:
      update_cache: true
      # Unattended upgrades often hold the lock on a device that has just booted.
      lock_timeout: 600
  environment: "{{ nvidia_toolkit_proxy }}"

- name: Install each transaction
  ansible.builtin.include_tasks: debian/transaction.yml
  loop: "{{ nvidia_toolkit_transactions }}"
  loop_control:
    loop_var: nvidia_toolkit_names
