---
- name: Check that both groups exist
  ansible.builtin.assert:
    that: item.value in groups
    fail_msg: "The inventory has no group `{{ item.value }}`; set {{ item.key }} to the name of yours."
    quiet: true
  loop: "{{ {'allot_consumer_group': allot_consumer_group, 'allot_producer_group': allot_producer_group} | dict2items }}"
  run_once: true # noqa: run-once[task]

- name: Check that no setting of the pool is given to the consumers alone
  ansible.builtin.assert:
    that: allot_theirs | difference(allot_ours) | length == 0
    fail_msg: >-
      The consumers' variables set {{ item }} to {{ allot_theirs | join(' and ') }}, but it is read from the
      producers', where it is {{ allot_ours | first }}. Set it for the producers, or for `all`.
    quiet: true
  loop: [allot_fanout, allot_settings]
  run_once: true # noqa: run-once[task]
  vars:
    allot_theirs: >-
      {{ groups[allot_consumer_group] | map('extract', hostvars) | selectattr(item, 'defined')
         | map(attribute=item) | map('string') | unique | list }}
    allot_ours: >-
      {{ [lookup('ansible.builtin.vars', item), hostvars[inventory_hostname][item] | default('')]
         | map('string') | list }}
