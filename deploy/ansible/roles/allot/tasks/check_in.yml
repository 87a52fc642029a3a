---
- name: Tell allot what this host runs
  ansible.builtin.uri:
    url: "{{ allot_url }}/v1/pools/{{ allot_pool }}/producers/{{ inventory_hostname | urlencode | replace('/', '%2F') }}/status"
    method: PUT
    body:
      version: "{{ hostvars.localhost.allot_runs[allot_pool].written.version }}"
      error: "{{ allot_error }}"
    body_format: json
    url_username: "{{ 'ansible' if allot_token else omit }}"
    url_password: "{{ allot_token or omit }}"
    force_basic_auth: "{{ allot_token | length > 0 }}"
    ca_path: "{{ allot_ca_cert or omit }}"
  delegate_to: localhost
  become: false
  ignore_errors: true # noqa: ignore-errors
  when: allot_check_in | bool and allot_probe is not skipped
