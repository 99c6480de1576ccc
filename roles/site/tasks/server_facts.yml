---
- name: Gather facts from the server outside the play
  accelfleet.core.node_facts:
  register: site_server_gathered
  delegate_to: "{{ site_server }}"
  delegate_facts: true
  ignore_unreachable: true

- name: Fail if the server cannot be reached
  accelfleet.core.report_findings:
    findings: >-
      {{ {'said': site_server_gathered.msg} | accelfleet.core.decide('unreachable')
         | map('combine', {'check': 'its server ' ~ site_server}) | list }}
  when: site_server_gathered is unreachable

- name: Fail if the server has no cluster to join
  vars:
    site_server_k3s: "{{ site_server_gathered.ansible_facts.accelfleet_node.k3s }}"
  accelfleet.core.report_findings:
    findings:
      - check: server
        problem: "{{ site_server }} does not run a K3s server that this collection set up"
        remedy: Run again with it in the play, or in --limit.
        code: not_found
  when: not (site_server_k3s.role == 'server' and site_server_k3s.joined and site_server_k3s.version and site_server_k3s.config)
