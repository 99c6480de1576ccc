---
# Every host passes through here, so a turn has ended everywhere before the next begins.
- name: Renew this host's certificates
  when: backup_turn == backup_current_turn
  block:
    - name: Stop after a server that failed
      accelfleet.core.internal.report_findings:
        findings:
          - check: certificates
            problem: they were not renewed, because the renewal failed on a server
            remedy: Mend that and run again.
      when: site_servers | map('extract', hostvars) | map(attribute='backup_stuck', default=false) is any

    - name: Renew the certificates
      accelfleet.core.internal.k3s_certificates:
        role: "{{ site_role }}"
        data_dir: "{{ backup_k3s.data_dir }}"
        renew: true
        timeout: "{{ backup_timeout }}"

    - name: Note the renewal
      ansible.builtin.set_fact:
        backup_renewed: true

    - name: Read the certificates again
      ansible.builtin.import_tasks: certificates.yml
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.import_tasks: failed.yml

    - name: Hold up those that follow
      ansible.builtin.set_fact:
        backup_stuck: true
