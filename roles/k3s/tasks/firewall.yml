---
- name: Open the firewall to the site
  accelfleet.core.internal.k3s_firewall:
    sources: "{{ k3s_plan.firewall.sources }}"
    ports: "{{ k3s_plan.firewall.ports }}"
    ranges: "{{ k3s_plan.firewall.ranges }}"
    api_clients: "{{ k3s_plan.firewall.api_clients }}"
    api_port: "{{ k3s_plan.firewall.api_port }}"
