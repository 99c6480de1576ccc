---
- name: Check the credential's values
  accelfleet.core.internal.report_findings:
    findings: "{{ awx_credential.findings }}"
  when: awx_store is truthy

- name: Try them, so that a wrong one does not replace one that works
  when:
    - awx_store is truthy
    - awx_store_kubeconfig is truthy
    - awx_check_hub | bool
  block:
    - name: Open the hub as a job would
      accelfleet.core.fleet_store:
        store: "{{ awx_store }}"
        store_kubeconfig: "{{ awx_store_kubeconfig | expanduser | realpath }}"
        store_context: ""
        master_key: "{{ awx_credential.inputs.master_key }}"
      check_mode: true
      register: awx_hub

    - name: Refuse a namespace that is no hub
      accelfleet.core.internal.report_findings:
        findings:
          - check: hub
            problem: there is no store at {{ awx_store }}
            remedy: Check awx_store, or set the hub up with fleet_store.
            code: not_found
      when: awx_hub is changed and awx_hub.store.records is falsy

- name: Log in
  awx.awx.organization:
    name: "{{ awx_organization }}"
    state: exists
  # That state creates what is missing.
  check_mode: true
  register: awx_login
  changed_when: false
  failed_when: false

- name: Refuse to go on without AWX
  accelfleet.core.internal.report_findings:
    findings:
      - check: awx
        problem: "{{ awx_login.msg }}"
        remedy: Check CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. SSL_CERT_FILE can name a CA of your own.
        code: "{{ 'refused' if 'HTTP 40' in awx_login.msg else 'unreachable' }}"
  when: awx_login.msg is defined

- name: Look up what the variables name
  ansible.builtin.set_fact:
    awx_found: "{{ query('awx.awx.controller_api', item.among, query_params={'name': item.name}) }}"
  loop: "{{ {'named': awx_named, 'extra_credentials': awx_extra_credentials} | accelfleet.core.decide('awx_wanted') }}"
  loop_control:
    label: "{{ item.name }}"
  vars:
    awx_named:
      awx_organization: "{{ awx_organization }}"
      awx_instance_group: "{{ awx_instance_group }}"
      awx_machine_credential: "{{ awx_machine_credential }}"
      awx_project_credential: "{{ awx_project_credential }}"
      awx_image_credential: "{{ awx_image_credential }}"
  register: awx_referred

- name: Refuse what AWX does not have
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'wanted': awx_referred.results | map(attribute='item') | list,
          'found': awx_referred.results | map(attribute='ansible_facts.awx_found') | list}
         | accelfleet.core.decide('awx_references') }}
