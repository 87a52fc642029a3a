---
- name: Check that every source of the inventory was read
  ansible.builtin.include_tasks: check_sources.yml
  run_once: true # noqa: run-once[task]
  when: not lookup('ansible.builtin.config', 'INVENTORY_ANY_UNPARSED_IS_FAILED')

- name: Talk to allot from the controller
  delegate_to: localhost
  run_once: true # noqa: run-once[task]
  become: false
  # In a check the write is a dry run, which gives the lists that the real one would.
  check_mode: false
  module_defaults:
    ansible.builtin.uri:
      url_username: "{{ 'ansible' if allot_token else omit }}"
      url_password: "{{ allot_token or omit }}"
      force_basic_auth: "{{ allot_token | length > 0 }}"
      ca_path: "{{ allot_ca_cert or omit }}"
  block:
    - name: Try the lists that are to be adopted
      ansible.builtin.uri:
        url: "{{ allot_url }}/v1/pools/{{ allot_pool }}?dry_run=true"
        method: PUT
        body: "{{ lookup('ansible.builtin.template', 'pool.json.j2') }}"
        body_format: json
      register: allot_trial
      until: allot_trial.status | default(0) not in [-1, 502, 503, 504]
      retries: 5
      delay: 2
      when: allot_adopt | length > 0 and not allot_adopt_anyway | bool

    - name: Stop unless every adopted list is kept
      ansible.builtin.assert:
        that: allot_losses | length == 0
        fail_msg: >-
          Nothing was published: {{ allot_losses | map(attribute='detail') | join('; ') }}.
          Settings go in allot_settings. To let these lists change, set allot_adopt_anyway=true.
        quiet: true
      when: allot_trial is not skipped
      vars:
        allot_losses: "{{ allot_trial.json.warnings | selectattr('code', 'match', 'adopt_') | list }}"

    - name: Publish the pool
      ansible.builtin.uri:
        url: >-
          {{ allot_url }}/v1/pools/{{ allot_pool }}?{{
            {'dry_run': allot_probe is skipped, 'reason': allot_reason, 'allow': allot_allow} | urlencode }}
        method: PUT
        body: "{{ lookup('ansible.builtin.template', 'pool.json.j2') }}"
        body_format: json
      register: allot_put
      until: allot_put.status | default(0) not in [-1, 502, 503, 504]
      retries: 5
      delay: 2
      changed_when: false

    - name: Read every list of that version
      ansible.builtin.uri:
        url: "{{ allot_url }}/v1/pools/{{ allot_pool }}/assignments?version={{ allot_put.json.version }}"
      register: allot_get
      until: allot_get.status | default(0) not in [-1, 502, 503, 504]
      retries: 5
      delay: 2
      when: not allot_put.json.dry_run

    - name: Show the warnings
      ansible.builtin.debug:
        msg: "{{ allot_put.json.warnings | map(attribute='detail') | list }}"
      when: allot_put.json.warnings | length > 0

    - name: Keep the result for the other batches
      ansible.builtin.set_fact:
        allot_runs: "{{ hostvars.localhost.allot_runs | default({}) | combine({allot_pool: allot_result}) }}"
        allot_run: "{{ allot_result }}"
      delegate_facts: true
      vars:
        allot_result:
          inputs: "{{ allot_inputs }}"
          written: "{{ allot_put.json | combine({'assignments': {}, 'report': {}}) }}"
          assignments: "{{ (allot_put if allot_put.json.dry_run else allot_get).json.assignments }}"
