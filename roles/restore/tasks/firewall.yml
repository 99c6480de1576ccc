---
- name: Open the firewall to the site, and close K3s's ports to others
  accelfleet.core.internal.k3s_firewall:
    openings: "{{ restore_part.firewall | default(omit, true) }}"
    port_filter: "{{ restore_part.port_filter | default(omit, true) }}"
