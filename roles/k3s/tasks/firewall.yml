---
- name: Open the firewall to the site, and close K3s's ports to others
  accelfleet.core.internal.k3s_firewall:
    openings: "{{ k3s_plan.firewall | default(omit, true) }}"
    port_filter: "{{ omit if _site_plan.port_filter is none else _site_plan.port_filter }}"
