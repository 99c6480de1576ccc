---
- name: Go through the rounds
  # So that Ansible hears from the first host first, which names all rounds, and so their order.
  throttle: 1
  block:
    - name: Give each host its rounds
      ansible.builtin.include_tasks: round.yml
      loop: "{{ site_pass.rounds[inventory_hostname] }}"
      loop_control:
        loop_var: site_round
