---
network_plan: "{{ _site_plan.network }}"
network_layout: "{{ _site_notes.network }}"
