---
k3s_facts: "{{ ansible_facts.accelfleet_node }}"
k3s_plan: "{{ site_plan.k3s }}"
