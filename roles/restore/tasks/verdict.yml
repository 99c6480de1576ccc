---
- name: Explain a node that is not back
  when: restore_task.node_name in hostvars[restore_plan.founder].restore_waited.not_back
  block:
    - name: Read the journal
      accelfleet.core.internal.k3s_journal_info:
        role: "{{ site_role }}"
      register: restore_journal

    - name: Fail a node that is not back
      accelfleet.core.internal.report_findings:
        findings:
          - check: join
            problem: "after {{ restore_timeout }} s {{ hostvars[restore_plan.founder].restore_waited.not_back[restore_task.node_name] }}"
            remedy: "{{ restore_journal.explanation }}"
            code: timeout
