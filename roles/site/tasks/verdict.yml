---
# After a summary, site_verdict says in two words what the host is not, and the reason is not repeated.
- name: Fail the hosts that have failed
  vars:
    site_failure: "{{ _site_failures[inventory_hostname] }}"
  accelfleet.core.internal.report_findings:
    findings:
      - check: "{{ site_verdict | default('') }}"
        problem: "{{ 'see the summary above' if site_verdict is defined else site_failure.msg }}"
        remedy: ""
        code: "{{ site_failure.code }}"
  when:
    - inventory_hostname in _site_failures
    - inventory_hostname in site_blamed | default([inventory_hostname])
  run_once: "{{ _site_failures | default([]) | length == 0 }}"
