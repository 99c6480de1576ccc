---
- name: Open a re-imaged server's firewall to the site
  ansible.builtin.include_role:
    name: accelfleet.core.k3s
    tasks_from: firewall.yml
  vars:
    k3s_plan: "{{ restore_task.firewall }}"
  when: restore_task.firewall is truthy

- name: Install the SELinux policy
  ansible.builtin.include_role:
    name: accelfleet.core.k3s
    tasks_from: selinux.yml
  when:
    - restore_task.config.selinux | default(false)
    - ansible_facts.accelfleet_node.os.family == 'rhel'
    - "'k3s-selinux' not in ansible_facts.accelfleet_node.packages"

- name: Copy the binary beside the one in use
  ansible.builtin.copy:
    src: "{{ hostvars[restore_plan.founder].restore_release.binaries[restore_task.architecture] }}"
    dest: /usr/local/bin/k3s.restoring
    owner: root
    group: root
    mode: "0755"
  diff: false
  when: restore_task.architecture is truthy

- name: Copy the archive, masked
  ansible.builtin.copy:
    src: "{{ site_run.path }}/restore-archive"
    dest: /var/lib/accelfleet-restore.tar.gz
    owner: root
    group: root
    mode: "0600"
  diff: false
  when: restore_snapshot_sha256 is truthy

- name: Try the binary and unpack the snapshot
  accelfleet.core.internal.k3s_restore:
    step: stage
    version: "{{ restore_new_version }}"
    snapshot_sha256: "{{ restore_snapshot_sha256 }}"
    mask: "{{ lookup('ansible.builtin.file', site_run.path ~ '/mask') }}"
