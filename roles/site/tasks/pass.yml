---
# Where no host has a part, run_once spares each its own line to say so.
- name: Go through the rounds
  # So that Ansible hears from the first host first, which names all rounds, and so their order.
  throttle: 1
  block:
    - name: Give each host its rounds
      ansible.builtin.include_tasks: round.yml
      loop: "{{ site_pass.rounds[inventory_hostname] | default([]) }}"
      loop_control:
        loop_var: site_round
      run_once: "{{ site_pass.rounds | length < 2 }}"

- name: See what is left
  accelfleet.core.internal.rollout:
  register: site_pass
  run_once: true

- name: Go on with the steps that are planned by now, or the sites that were set aside
  ansible.builtin.include_tasks: pass.yml
  when: site_pass.rounds | length > 0
  run_once: "{{ site_pass.rounds | length == 0 }}"
