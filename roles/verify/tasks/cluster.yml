---
# A step of any rollout, for one host of a cluster. Its details may have `hosts` and `only_due`.
- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Run the pods
  accelfleet.core.internal.verify_nodes:
    kubeconfig: "{{ _site_kubeconfig }}"
    nodes: "{{ verify_candidates.values() | list }}"
    only_due: "{{ _site_step.only_due | default(false) }}"
    namespace: "{{ verify_namespace | default(omit, true) }}"
    image: "{{ verify_image | default(omit, true) }}"
    cuda_image: "{{ verify_cuda_image | default(omit, true) }}"
    outside_name: "{{ verify_outside_name | default(omit, true) }}"
    timeout: "{{ verify_timeout }}"
    patience: "{{ verify_patience }}"
  register: verify_found
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note each node's checks, and fail one that did not pass
  vars:
    verify_outcomes: >-
      {{ {'cluster': _site_cluster, 'nodes': verify_candidates, 'checks': verify_found.checks,
          'devices': lookup('accelfleet.core.internal.run', 'verify_devices')}
         | accelfleet.core.decide('verify_outcomes') }}
  accelfleet.core.internal.note:
    hosts: "{{ verify_outcomes.notes }}"
    findings: "{{ verify_outcomes.findings }}"

- name: Publish the results of all clusters so far
  ansible.builtin.set_stats:
    data: >-
      {{ {'verify_results': {'clusters': _site_outcomes} | accelfleet.core.decide('verify_results')}
         | accelfleet.core.decide('published') }}
    aggregate: false
  run_once: true
