---
preflight_pi_cmdline: "{{ {'facts': site_facts} | accelfleet.core.decide('pi_cmdline') }}"
