---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml

- name: Plan, buy and give back
  hosts: >-
    {{ 'localhost' if ansible_limit is not defined
       else undef(hint='Run autoscale without --limit, which would leave out the controller or the new machines.') }}
  connection: local
  gather_facts: false
  vars: &on_the_controller
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  roles:
    - accelfleet.core.autoscale

- name: Onboard the new machines
  hosts: "{{ autoscale_bought.to_onboard | default('!all', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  vars:
    autoscale_bought: "{{ hostvars.localhost.autoscale_begun.outcome | default({}) }}"
    onboard_register: false
  tasks:
    - name: Take the policy's taints
      ansible.builtin.set_fact:
        k3s_node_taints: "{{ autoscale_bought.node_taints }}"
      when: autoscale_bought.node_taints is truthy

    - name: Onboard, and go on to the last play whatever comes of it
      block:
        - name: Onboard
          ansible.builtin.import_role:
            name: accelfleet.core.onboard

        - name: Note the success
          ansible.builtin.set_fact:
            autoscale_failure: ""
      rescue:
        - name: Note the failure
          ansible.builtin.set_fact:
            autoscale_failure: >-
              {{ site_pass.failures[inventory_hostname].msg | default(ansible_failed_result.msg) | default('see above', true) }}

- name: Finish
  hosts: localhost
  connection: local
  gather_facts: false
  vars: *on_the_controller
  tasks:
    - name: Finish
      ansible.builtin.import_role:
        name: accelfleet.core.autoscale
        tasks_from: finish.yml
