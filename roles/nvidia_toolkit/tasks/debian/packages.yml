---
- name: Update apt's lists
  accelfleet.core.internal.timed:
    module: ansible.builtin.apt
    options:
      update_cache: true
      lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ nvidia_toolkit_proxy }}"

- name: Install each transaction
  ansible.builtin.include_tasks: debian/transaction.yml
  loop: "{{ nvidia_toolkit_transactions }}"
  loop_control:
    loop_var: nvidia_toolkit_names
