---
# Ansible only warns of an inventory source that it cannot parse, and tells a play nothing of it. The hosts of
# that source would leave the pool. So the inventory is read once more, and this time strictly.
- name: Read the inventory again
  ansible.builtin.command:
    argv: >-
      {{ [ansible_playbook_python, '-m', 'ansible', 'inventory', '--graph', '--playbook-dir', playbook_dir]
         + ansible_inventory_sources | map('regex_replace', '^', '--inventory=') | list }}
    chdir: "{{ lookup('ansible.builtin.env', 'PWD') or omit }}"
    expand_argument_vars: false
  environment: >-
    {{ {'ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED': '1'}
       | combine({'ANSIBLE_CONFIG': ansible_config_file} if ansible_config_file else {}) }}
  delegate_to: localhost
  run_once: true # noqa: run-once[task]
  become: false
  check_mode: false
  changed_when: false
  failed_when: false
  register: allot_graph

- name: Stop unless the inventory is whole
  ansible.builtin.assert:
    that:
      - allot_graph.rc == 0
      # A source that failed for this play may have recovered since.
      - allot_missing | length == 0
    fail_msg: >-
      Nothing was published, because this play may have only part of the inventory. If it is whole, as when
      it needs a vault's password, set ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1 to have Ansible check it instead.
      Reading it again showed: {{ allot_graph.stderr | default(allot_graph.msg, true) if allot_graph.rc != 0
         else 'it lacks ' ~ allot_missing[:5] | join(', ') }}
    quiet: true
  run_once: true # noqa: run-once[task]
  vars:
    allot_missing: "{{ allot_graph.stdout | default('') | regex_findall('(?m)[|]--([^@].*)$') | difference(groups.all) }}"
