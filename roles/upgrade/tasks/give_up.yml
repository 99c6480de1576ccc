---
- name: Keep that failure too, and leave the node cordoned
  accelfleet.core.internal.note:
    host:
      undo_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"
      to_put_back: false
