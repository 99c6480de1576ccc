---
# The plan's details name the step, and the tokens that it needs.
- name: "{{ rotate_titles[_site_step.step] }}"
  accelfleet.core.internal.k3s_rotation:
    step: "{{ _site_step.step }}"
    role: "{{ _site_role }}"
    data_dir: "{{ _site_facts.k3s.data_dir }}"
    stage: "{{ _site_step.stage | default(omit) }}"
    server_token: "{{ lookup('ansible.builtin.file', _site_files ~ '/token') if 'server' in _site_step.tokens else omit }}"
    agent_token: "{{ lookup('ansible.builtin.file', _site_files ~ '/agent-token') if 'agent' in _site_step.tokens else omit }}"
    timeout: "{{ rotate_timeout }}"
    settle: "{{ k3s_settle_seconds | default(omit) }}"
  vars:
    rotate_titles:
      start: Start K3s
      change_tokens: Change the tokens
      keep_tokens: Write the new tokens
      prove_tokens: See that K3s starts with the new tokens
      follow_tokens: Start K3s with the new tokens
      close_tokens: Finish the change of the tokens
      advance_key: Take the key of Secrets to its next stage
      follow_key: Start K3s with that stage of the key
      close_key: Finish the change of the key of Secrets
      renew_certificates: Renew the certificates

- name: Note that it is done
  accelfleet.core.internal.note:
    host: "{{ {_site_step.step: true} }}"
