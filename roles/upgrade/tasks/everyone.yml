---
- name: Stop unless every host has come this far
  vars:
    upgrade_missing: "{{ upgrade_cluster_hosts | reject('in', site_remaining[site_cluster]) | list }}"
  accelfleet.core.internal.report_findings:
    findings:
      - check: not begun
        problem: "{{ upgrade_missing | join(', ') }} failed before the first node's turn"
        remedy: Mend that and run again. An agent can be left out with --limit.
  when: upgrade_missing | length > 0
