---
k3s_facts: "{{ _site_facts }}"
k3s_plan: "{{ _site_plan.k3s }}"
