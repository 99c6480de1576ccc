---
- name: Read the journal
  accelfleet.core.internal.k3s_journal_info:
    role: "{{ _site_role }}"
  register: restore_journal

- name: Fail a node that is not back
  accelfleet.core.internal.report_findings:
    findings:
      - check: join
        problem: "after {{ restore_timeout }} s {{ _site_host_notes.not_back }}"
        remedy: "{{ restore_journal.explanation }}"
        code: timeout
