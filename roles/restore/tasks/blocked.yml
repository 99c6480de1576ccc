---
- name: Stop because of a server
  accelfleet.core.internal.report_findings:
    findings:
      - check: ""
        problem: It got no further, because a server failed.
        remedy: ""
