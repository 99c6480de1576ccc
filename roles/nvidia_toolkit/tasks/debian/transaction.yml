---
- name: Note which packages are new
  accelfleet.core.internal.package_record:
    names: "{{ nvidia_toolkit_names }}"
    manager: apt

- name: Install with apt
  accelfleet.core.internal.timed:
    module: ansible.builtin.apt
    options:
      name: "{{ nvidia_toolkit_names }}"
      install_recommends: false
      allow_downgrade: true
      allow_change_held_packages: true
      lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ nvidia_toolkit_proxy }}"
