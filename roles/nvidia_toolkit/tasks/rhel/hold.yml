---
- name: Note which packages are new
  accelfleet.core.internal.package_record:
    names: [python3-dnf-plugin-versionlock]
    manager: dnf

- name: Install dnf's version lock
  accelfleet.core.internal.timed:
    module: ansible.builtin.dnf
    options:
      name: python3-dnf-plugin-versionlock
      lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ nvidia_toolkit_proxy }}"

- name: Hold with dnf
  community.general.dnf_versionlock:
    name: "{{ nvidia_toolkit_plan.hold }}"
  environment: "{{ nvidia_toolkit_proxy }}"
  when: not ansible_check_mode
