---
# refresh_catalogs_providers: profiles, by default the enabled ones whose catalog was discovered before.
- name: Refresh the catalogs
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: List the profiles
      accelfleet.core.provider_profile_info:
      register: refresh_catalogs_listed

    - name: Read each cloud, whatever comes of the others
      accelfleet.core.provider_catalog:
        provider: "{{ item }}"
        discover: true
      loop: >-
        {{ {'value': refresh_catalogs_providers | default(none)} | accelfleet.core.decide('names')
           or refresh_catalogs_listed.profiles | selectattr('enabled') | selectattr('discovered')
              | map(attribute='name') | list }}
      register: refresh_catalogs_read
      ignore_errors: true  # The last task fails, once the outcomes are published.

    - name: Sum up
      ansible.builtin.set_fact:
        refresh_catalogs_done: "{{ refresh_catalogs_read.results | reject('failed') | list }}"
        refresh_catalogs_failed: "{{ refresh_catalogs_read.results | select('failed') | list }}"

    - name: Publish the outcomes
      ansible.builtin.set_stats:
        data: >-
          {{ {'refresh_catalogs_results': {
                'refreshed': refresh_catalogs_done | items2dict(key_name='item', value_name='counts'),
                'failed': refresh_catalogs_failed | items2dict(key_name='item', value_name='msg')}}
             | accelfleet.core.decide('published') }}
        aggregate: false

    - name: Fail if a catalog is as old as it was
      accelfleet.core.internal.report_findings:
        findings:
          - {check: "", problem: "{{ item.item }}: {{ item.msg }}", remedy: "", code: "{{ item.code | default('refused') }}"}
      loop: "{{ refresh_catalogs_failed }}"
      loop_control:
        label: "{{ item.item }}"
