---
k3s_facts: "{{ site_facts }}"
k3s_plan: "{{ site_plan.k3s }}"
