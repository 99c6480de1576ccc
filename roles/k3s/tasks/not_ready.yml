---
- name: Read the journal
  accelfleet.core.internal.k3s_journal_info:
    role: "{{ site_role }}"
  register: k3s_journal

- name: Fail a node that is not Ready
  accelfleet.core.internal.report_findings:
    findings:
      - check: join
        problem: "after {{ k3s_start_timeout }} s {{ hostvars[site_leader].k3s_nodes.not_ready[site_node_name] }}"
        remedy: "{{ k3s_journal.explanation }}"
        code: timeout
