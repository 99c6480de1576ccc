---
- name: Open the firewall to the site
  accelfleet.core.internal.k3s_firewall:
    openings: "{{ restore_part.firewall }}"
