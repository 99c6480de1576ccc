---
network_plan: "{{ site_plan.network }}"
network_layout: "{{ site_notes.network }}"
