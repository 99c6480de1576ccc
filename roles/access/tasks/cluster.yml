---
- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Find the way that they have to take
  accelfleet.core.internal.access_way:
    every_server: "{{ not access_asked.request.present }}"
  register: access_way

- name: Set their rights, and record them
  accelfleet.core.internal.access_step:
    step: grant
    request: "{{ access_asked.request }}"
    dest: "{{ access_file | default(omit, true) }}"
    cluster: "{{ _site_cluster }}"
    kubeconfig: "{{ _site_kubeconfig }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: access_granted
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Set their key on each host of the way
  accelfleet.core.internal.access_key:
    name: "{{ access_asked.request.name }}"
    target: "{{ item.target }}"
    key: "{{ access_granted.ssh_key | default(omit, true) }}"
    expires: "{{ access_granted.expires | default(omit, true) }}"
  delegate_to: "{{ item.host }}"
  loop: "{{ access_way.hops if access_granted.ssh_key or not access_asked.request.present else [] }}"
  loop_control:
    label: "{{ item.host }}"
  register: access_admitted
  ignore_unreachable: true

- name: Say which of them did not answer
  vars:
    access_silent: "{{ access_admitted.results | default([]) | select('unreachable') | map(attribute='item.host') | list }}"
  accelfleet.core.internal.report_findings:
    findings:
      - check: key
        problem: "the rights on the cluster are set, but the SSH key on {{ access_silent | join(' and ') }} is not"
        remedy: Run again when that host answers, and with it in the play.
        code: unreachable
  when: access_silent | length > 0

- name: Write their kubeconfig
  accelfleet.core.internal.access_step:
    step: deliver
    request: "{{ access_asked.request }}"
    dest: "{{ access_file | default(omit, true) }}"
    cluster: "{{ _site_cluster }}"
    kubeconfig: "{{ _site_kubeconfig }}"
    api_url: "{{ access_way.api_url | default(omit, true) }}"
    hops: "{{ access_way.hops }}"
    admitted: "{{ access_admitted.results | default([]) }}"
    clusters: "{{ site_inventory.names }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  when: access_granted.role is truthy or not access_asked.request.present
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note how it stands
  accelfleet.core.internal.note:
    cluster:
      access:
        role: "{{ access_granted.role }}"
        expires: "{{ access_granted.expires }}"
        ssh_key: "{{ access_granted.ssh_key }}"
        stays: "{{ access_granted.stays }}"
        holders: "{{ access_granted.holders }}"
        hops: "{{ access_way.hops }}"
