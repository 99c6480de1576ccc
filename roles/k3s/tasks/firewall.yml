---
- name: Open the firewall to the site
  accelfleet.core.internal.k3s_firewall:
    openings: "{{ k3s_plan.firewall }}"
