---
- name: Add Rancher's repository
  ansible.builtin.yum_repository:
    name: rancher-k3s-common-stable
    file: rancher-k3s-common
    description: Rancher K3s Common
    # The policy for 9 also serves later releases.
    baseurl: "{{ k3s_selinux_repo_url }}/k3s/stable/common/centos/{{ 8 if k3s_facts.os.version is match('8') else 9 }}/noarch"
    gpgcheck: true
    gpgkey: "{{ k3s_selinux_repo_url }}/public.key"

- name: Note which packages are new
  accelfleet.core.internal.package_record:
    names: [container-selinux, k3s-selinux]
    manager: dnf

- name: Install the policy
  accelfleet.core.internal.timed:
    module: ansible.builtin.dnf
    options:
      name: [container-selinux, k3s-selinux]
      lock_timeout: "{{ site_package_lock_timeout }}"
  environment: "{{ {'proxy': k3s_proxy, 'no_proxy': k3s_no_proxy} | accelfleet.core.decide('proxy_variables') }}"
  # In check mode the repository is not there to ask.
  when: not ansible_check_mode
