---
# Runs site_dpkg_command. Unlike apt-get, dpkg and apt-mark cannot be told to wait for the lock.
- name: "Run, once dpkg's lock is free: {{ site_dpkg_command[:2] | join(' ') }}"
  ansible.builtin.command:
    argv: "{{ site_dpkg_command }}"
  environment:
    DEBIAN_FRONTEND: noninteractive
    LC_ALL: C
  register: site_dpkg
  changed_when: true
  failed_when: site_dpkg.rc | default(0) != 0 and not site_dpkg_may_fail | default(false)
  until: site_dpkg.stderr | default('') is not search('locked by another process|Could not get lock')
  retries: "{{ site_package_lock_timeout | int // 3 + 1 }}"
  delay: 3
