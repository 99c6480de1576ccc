---
# The last step of AWX's workflow, which passes on the repartition_results of the job that planned.
- name: Apply the plan that was approved
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    repartition_plan_id: "{{ repartition_results.plan_id | default('', true) }}"
  pre_tasks:
    - name: Refuse to run without the approved plan's id
      accelfleet.core.internal.report_findings:
        findings:
          - check: config
            problem: no approved plan was passed on, or repartition_plan_id names another
            remedy: >-
              Launch the repartition workflow, and leave repartition_plan_id unset. Give it a demand if plans of
              several requests are saved, since those have no id in common.
            code: invalid_input
      when: not repartition_plan_id or repartition_plan_id != repartition_results.plan_id | default('')
  roles:
    - accelfleet.core.repartition
