---
- name: See which of the bundle's packages the host needs
  accelfleet.core.internal.bundle_packages:
    index: "{{ lookup('ansible.builtin.file', nvidia_toolkit_share.package_index, rstrip=false) }}"
    names: "{{ nvidia_toolkit_transactions | flatten }}"
  register: nvidia_toolkit_needed

- name: Copy the packages
  ansible.builtin.copy:
    src: "{{ nvidia_toolkit_share.package_index | dirname }}/{{ item }}"
    dest: "{{ nvidia_toolkit_needed.folder }}/"
    mode: "0644"
    directory_mode: "0755"
  diff: false
  loop: "{{ nvidia_toolkit_needed.files }}"

- name: Install the bundle's packages
  accelfleet.core.internal.bundle_packages:
    index: "{{ lookup('ansible.builtin.file', nvidia_toolkit_share.package_index, rstrip=false) }}"
    names: "{{ nvidia_toolkit_transactions | flatten }}"
    install: true
    lock_timeout: "{{ site_package_lock_timeout }}"
