---
- name: Inventories
  awx.awx.inventory:
    name: "{{ awx_prefix }} {{ item.name }}"
    organization: "{{ awx_organization }}"
    description: "{{ item.description }}"
    kind: ""
    # Both jobs and inventory syncs take their inventory's.
    instance_groups: "{{ [awx_instance_group] if awx_instance_group else omit }}"
  loop: "{{ awx_inventories }}"
  loop_control: &by_name
    label: "{{ item.name }}"
  register: awx_made_inventories

- name: Inventory sources
  awx.awx.inventory_source:
    name: "{{ awx_prefix }} {{ item.name }}"
    organization: "{{ awx_organization }}"
    inventory: "{{ awx_prefix }} {{ item.name }}"
    source: scm
    source_project: "{{ awx_prefix }}"
    source_path: "{{ item.source_path }}"
    credential: "{{ awx_made_credential.id | string }}"
    execution_environment: "{{ awx_prefix }}"
    # A device that has left the store must not be onboarded again.
    overwrite: true
    overwrite_vars: true
    update_on_launch: true
  loop: "{{ awx_inventories | selectattr('source_path', 'defined') | list }}"
  loop_control: *by_name

- name: Job templates
  awx.awx.job_template:
    name: "{{ awx_prefix }} {{ item.name }}"
    organization: "{{ awx_organization }}"
    description: "{{ item.description }}"
    project: "{{ awx_prefix }}"
    playbook: "{{ item.playbook }}"
    job_type: "{{ item.job_type | default('run') }}"
    inventory: "{{ awx_prefix }} {{ item.inventory }}"
    credentials: >-
      {{ [awx_made_credential.id | string] + awx_further_credentials
         + ([awx_made_key.id | string] if item.seals is defined and awx_made_key.id is defined else []) }}
    extra_vars: "{{ item.extra_vars | default(omit) }}"
    timeout: "{{ awx_timeout_minutes.get(item.name, item.minutes) | int * 60 }}"
    allow_simultaneous: "{{ item.simultaneous | default(false) }}"
    ask_limit_on_launch: "{{ item.ask_limit | default(false) }}"
    # Either would let whoever launches the plan or the apply go round the approval.
    ask_job_type_on_launch: "{{ item.name not in awx_workflow.steps | map(attribute='job_template', default='') }}"
    ask_variables_on_launch: false
    survey_enabled: "{{ item.survey is defined }}"
    survey_spec: "{{ {'name': '', 'description': '', 'spec': item.survey} if item.survey is defined else {} }}"
  loop: "{{ awx_job_templates }}"
  loop_control: *by_name
  register: awx_made_templates
