---
preflight_pi_cmdline: "{{ {'facts': _site_facts} | accelfleet.core.decide('pi_cmdline') }}"
