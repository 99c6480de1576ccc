---
- name: Take a round
  throttle: 0
  block:
    - name: See whose turn it is
      accelfleet.core.internal.rollout:
        round: "{{ site_round }}"
      register: site_turn
      run_once: true

    - name: Take the step, and let the others go on if it fails
      # If the play ignores these, a step that broke off would count as done.
      ignore_errors: false
      ignore_unreachable: false
      block:
        - name: "{{ site_turn.name }}"
          ansible.builtin.include_role:
            name: "{{ site_turn.role }}"
            tasks_from: "{{ site_turn.file }}"
            allow_duplicates: true
          when: inventory_hostname in site_turn.hosts
          run_once: "{{ site_turn.hosts | length == 0 }}"
      rescue:
        - name: Keep the failure for the summary
          accelfleet.core.internal.note:
            failure: "{{ ansible_failed_result }}"
