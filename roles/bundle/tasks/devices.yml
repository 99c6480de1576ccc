---
# The connected machine may have no way to the devices, or lack their keys.
- name: Describe each device that answers
  block:
    - name: Connect, and read the devices
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: prepare.yml

    - name: Note what the device needs
      ansible.builtin.set_fact:
        bundle_device: "{{ nvidia_toolkit_bundle_device }}"
  rescue:
    - name: Go on without a device that does not answer
      accelfleet.core.internal.report_findings:
        findings:
          - check: not asked
            problem: "{{ ({'result': ansible_failed_result} | accelfleet.core.decide('failure')).msg }}"
            remedy: The bundle serves it only if the variables or other devices call for the same.
            blocking: false

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml
  when: site_run.path is defined
