---
- name: Try the way to the site
  accelfleet.core.internal.node_tunnel_info:
    server: "{{ network_layout.target }}"
    neighbours: "{{ network_layout.neighbours }}"
  register: network_tried

- name: Report where it ends
  accelfleet.core.internal.report_findings:
    findings: "{{ network_tried.findings }}"
