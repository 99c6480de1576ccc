---
# This cluster's hosts, the release that they ask for, and what stands in the way before the API is asked.
upgrade_survey: "{{ lookup('accelfleet.core.internal.run', 'upgrade_survey') }}"
# This host's part in the plan.
upgrade_node: "{{ _site_host_notes.plan }}"
upgrade_k3s: "{{ _site_facts.k3s }}"
upgrade_bundle: "{{ k3s_bundle | default('', true) | trim }}"
