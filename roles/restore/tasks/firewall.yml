---
- name: Open the firewall to the site
  accelfleet.core.internal.k3s_firewall:
    sources: "{{ restore_part.firewall.sources }}"
    ports: "{{ restore_part.firewall.ports }}"
    ranges: "{{ restore_part.firewall.ranges }}"
    api_clients: "{{ restore_part.firewall.api_clients }}"
    api_port: "{{ restore_part.firewall.api_port }}"
