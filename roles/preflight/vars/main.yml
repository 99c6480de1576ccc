---
preflight_pi_cmdline: "{{ {'facts': ansible_facts.accelfleet_node} | accelfleet.core.decide('pi_cmdline') }}"
