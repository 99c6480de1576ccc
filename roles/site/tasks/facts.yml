---
- name: Gather facts
  accelfleet.core.node_facts:
    data_dir: "{{ k3s_config['data-dir'] | default(omit) }}"
  register: site_gathered
  # An unreachable host would drop out of the play unexplained. A failed one can be rescued and named.
  ignore_unreachable: true

- name: Fail a host that cannot be reached
  accelfleet.core.report_findings:
    findings: "{{ {'said': site_gathered.msg} | accelfleet.core.decide('unreachable') }}"
  when: site_gathered is unreachable

- name: Note that the facts are fresh
  ansible.builtin.set_fact:
    site_has_facts: true
