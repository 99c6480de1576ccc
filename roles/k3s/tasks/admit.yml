---
- name: Let the new nodes through the other hosts' rules
  accelfleet.core.internal.k3s_firewall:
    port_filter: "{{ _site_step.rules[item] }}"
  delegate_to: "{{ item }}"
  loop: "{{ _site_step.rules | list }}"
