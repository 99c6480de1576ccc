---
- name: Execution environment
  awx.awx.execution_environment:
    name: "{{ awx_prefix }}"
    organization: "{{ awx_organization }}"
    image: "{{ awx_image }}"
    credential: "{{ awx_image_credential or omit }}"
  register: awx_made_image

- name: Credential type
  awx.awx.credential_type:
    name: "{{ awx_prefix }} store"
    description: The hub of accelfleet.core, and its master key
    kind: cloud
    inputs: "{{ awx_credential_type.inputs }}"
    injectors: "{{ awx_credential_type.injectors }}"
  register: awx_made_type

- name: Credential
  awx.awx.credential:
    name: "{{ awx_prefix }} store"
    organization: "{{ awx_organization }}"
    credential_type: "{{ awx_prefix }} store"
    description: "{{ awx_credential.description if awx_store else omit }}"
    inputs: "{{ awx_credential.inputs if awx_store else omit }}"
    # New secrets change the description, and are sent with it.
    update_secrets: false
  register: awx_made_credential
  when:
    - awx_all_there
    - awx_store is truthy or query('awx.awx.controller_api', 'credentials', query_params=awx_ours) is truthy
  vars:
    awx_ours:
      name: "{{ awx_prefix }} store"
      credential_type: "{{ awx_made_type.id }}"
      organization: "{{ awx_organization_id }}"

- name: Ask for the credential
  accelfleet.core.internal.report_findings:
    findings:
      - check: awx
        problem: AWX has no credential "{{ awx_prefix }} store" in {{ awx_organization }}
        remedy: Set awx_store, or create it in AWX with the type of the same name, which is there now. Then run again.
        code: not_found
  when: awx_all_there and awx_made_credential is skipped

- name: Project
  awx.awx.project:
    name: "{{ awx_prefix }}"
    organization: "{{ awx_organization }}"
    description: The collection accelfleet.core
    scm_type: git
    scm_url: "{{ awx_project_url }}"
    scm_branch: "{{ awx_project_branch or '' }}"
    credential: "{{ awx_project_credential or omit }}"
    default_environment: "{{ awx_prefix }}"
    wait: false
  register: awx_made_project
  when: awx_all_there

# AWX refuses a template whose playbook was not in the project at its last sync.
- name: See that the project has the playbooks
  when: awx_all_there and not ansible_check_mode
  vars:
    awx_path: projects/{{ awx_made_project.id }}
    awx_status: "{{ lookup('awx.awx.controller_api', awx_path).status }}"
    awx_lacking: >-
      {{ awx_job_templates | map(attribute='playbook')
         | difference(query('awx.awx.controller_api', awx_path ~ '/playbooks') | flatten) | sort }}
  block:
    - name: Wait for a sync that is under way
      ansible.builtin.assert:
        that: awx_status not in ['new', 'pending', 'waiting', 'running']
        fail_msg: AWX is still syncing the project {{ awx_prefix }}. See that it has a free instance, and run again.
        quiet: true
      retries: 300
      delay: 2

    - name: Sync a project that failed, or that lacks a playbook
      awx.awx.project:
        name: "{{ awx_prefix }}"
        organization: "{{ awx_organization }}"
        update_project: true
      failed_when: false  # The next task says more than the module does.
      when: awx_made_project is not changed and (awx_status != 'successful' or awx_lacking is truthy)

    - name: Refuse a project that AWX could not sync
      accelfleet.core.internal.report_findings:
        findings:
          - check: awx
            problem: AWX could not sync the project {{ awx_prefix }}
            remedy: >-
              Its last job there says why. Check awx_project_url, awx_project_branch and awx_project_credential.
      when: awx_status != 'successful'

    - name: Refuse a project that is not this release
      accelfleet.core.internal.report_findings:
        findings:
          - check: awx
            problem: the project {{ awx_prefix }} has no {{ awx_lacking | join(', ') }}
            remedy: Let awx_project_url and awx_project_branch name the release that you are running.
            code: not_found
      when: awx_lacking is truthy
