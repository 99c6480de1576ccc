---
- name: Install the packages
  delegate_to: "{{ network_host }}"
  vars:
    network_facts: "{{ lookup('accelfleet.core.internal.run', 'facts', host=network_host) }}"
    network_proxy: >-
      {{ {'proxy': k3s_proxy | default(none), 'no_proxy': k3s_no_proxy | default([])}
         | accelfleet.core.decide('proxy_variables') }}
  environment: "{{ network_proxy }}"
  block:
    - name: Finish an interrupted dpkg run
      ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: dpkg.yml}
      vars:
        site_dpkg_command: [dpkg, --configure, --pending]
        site_dpkg_may_fail: true
      when: network_facts.dpkg_interrupted

    - name: Read apt's sources
      accelfleet.core.internal.timed:
        module: ansible.builtin.apt
        options:
          update_cache: true
          lock_timeout: "{{ site_package_lock_timeout }}"
      # One source that is out of reach need not be the one with these packages.
      failed_when: false
      when: network_facts.os.family == 'debian'

    - name: Note which packages are new
      accelfleet.core.internal.package_record:
        names: "{{ network_applied.missing }}"
        manager: "{{ 'dnf' if network_facts.os.family == 'rhel' else 'apt' }}"

    - name: Install with apt
      accelfleet.core.internal.timed:
        module: ansible.builtin.apt
        options:
          name: "{{ network_applied.missing }}"
          install_recommends: false
          lock_timeout: "{{ site_package_lock_timeout }}"
      when: network_facts.os.family != 'rhel'

    - name: Install with dnf
      accelfleet.core.internal.timed:
        module: ansible.builtin.dnf
        options:
          name: "{{ network_applied.missing }}"
          install_weak_deps: false
          lock_timeout: "{{ site_package_lock_timeout }}"
      when: network_facts.os.family == 'rhel'
  rescue:
    - name: Say what could not be installed
      accelfleet.core.internal.report_findings:
        findings:
          - check: packages
            problem: >-
              {{ network_host }} could not install {{ network_applied.missing | join(' and ') }}:
              {{ ansible_failed_result.msg | default('') | truncate(500) }}
            remedy: >-
              Give it a source that has them, or put the programs on its PATH yourself.
              {{ 'A kernel with the wireguard module needs no wireguard-go.' if 'wireguard-go' in network_applied.missing else '' }}
            code: not_found

- name: Set up the tunnel, routes and forwarding
  accelfleet.core.internal.node_network:
    settings: "{{ network_wanted.settings }}"
    peers: "{{ network_wanted.peers | default(omit) }}"
    drop: "{{ network_wanted.drop | default(omit) }}"
  register: network_retried
  delegate_to: "{{ network_host }}"

- name: Fail if the packages did not bring their programs
  accelfleet.core.internal.report_findings:
    findings:
      - check: packages
        problem: "{{ network_host }} has {{ network_retried.missing | join(' and ') }} installed, but not the program"
        remedy: Reinstall the package.
  when: network_retried.missing | length > 0

- name: Note the public key
  ansible.builtin.set_fact:
    network_key: "{{ network_retried.public_key }}"
