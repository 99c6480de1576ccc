---
- name: Release the packages that are to move
  community.general.dnf_versionlock:
    name: "{{ nvidia_toolkit_plan.release }}"
    state: absent
  when: nvidia_toolkit_plan.release | length > 0

- name: Note which packages are new
  accelfleet.core.internal.package_record:
    names: "{{ nvidia_toolkit_transactions | flatten }}"
    manager: dnf

- name: Install with dnf
  accelfleet.core.internal.timed:
    module: ansible.builtin.dnf
    options:
      name: "{{ item }}"
      allow_downgrade: true
      install_weak_deps: false
      lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ nvidia_toolkit_proxy }}"
  loop: "{{ nvidia_toolkit_transactions }}"
