---
- name: Work through the API
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    # Helm is needed only for a chart that this run changes.
    addons_needs_helm: >-
      {{ addons_step != 'plan' and _site_notes.addons | selectattr('kind', '==', 'chart') | selectattr('action') | list is truthy }}
  block:
    - name: Get Helm
      ansible.builtin.import_role: {name: accelfleet.core.gpu_operator, tasks_from: helm_program.yml}
      vars:
        gpu_operator_helm_labels: true  # noqa: var-naming
      when: addons_needs_helm

    - name: "{{ addons_titles[addons_step] }}"
      accelfleet.core.internal.addons_step:
        step: "{{ addons_step }}"
        cluster: "{{ _site_cluster }}"
        kubeconfig: "{{ _site_kubeconfig }}"
        run_directory: "{{ site_run.path }}"
        helm: "{{ gpu_operator_helm.path if addons_needs_helm else omit }}"
        bundle: "{{ _addons_bundle or omit }}"
        patient: "{{ 'onboarding' not in _site_step }}"
      register: addons_stepped
      vars:
        addons_titles:
          plan: Compare the add-ons
          apply: Change the add-ons
          back: Take the add-ons back

- name: Note each add-on's result, and fail the cluster if one failed
  accelfleet.core.internal.note:
    cluster: "{{ addons_stepped.notes }}"
    cluster_findings: "{{ addons_stepped.findings }}"
