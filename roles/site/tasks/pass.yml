---
# Where at most the first host has a part, run_once spares each of the others a line to say so.
- name: Work where there is work
  ansible.builtin.include_tasks: rounds.yml
  when: inventory_hostname in site_pass.rounds
  run_once: "{{ site_pass.rounds | default([]) | length < 2 }}"

- name: See what is left
  accelfleet.core.internal.rollout:
  register: site_pass
  run_once: true

- name: Go on with the steps that are planned by now, or the sites that were set aside
  ansible.builtin.include_tasks: pass.yml
  when: site_pass.rounds | length > 0
  run_once: "{{ site_pass.rounds | default([]) | length == 0 }}"
