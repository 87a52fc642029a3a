---
- name: Give each producer its consumers
  hosts: "{{ allot_producer_group | default('producers') }}"
  gather_facts: false
  serial: "{{ batch_size | default('100%') }}"
  roles:
    - allot
