---
allot_url: http://127.0.0.1:7171
# A token with the role `write`. Keep it in a vault, or in the controller's environment.
allot_token: "{{ lookup('ansible.builtin.env', 'ALLOT_TOKEN') }}"
# A PEM file to trust instead of the system's certificates.
allot_ca_cert: ""

allot_pool: tsdb
# Each host of these groups may set allot_address, allot_weight and allot_zone. For a producer,
# allot_producer_address, allot_producer_weight and allot_producer_zone come first.
allot_consumer_group: consumers
allot_producer_group: producers
allot_fanout: 3
# Any other settings of the pool, such as {rebalance: never}.
allot_settings: {}
# Starting lists by producer; see adopt.yml.
allot_adopt: {}
# Publish even if some of those lists cannot be kept.
allot_adopt_anyway: false
allot_reason: published by Ansible
# `mass_removal` lets one run remove more than half of a group.
allot_allow: ""

allot_dest: /etc/allot/{{ allot_pool }}.env
allot_mode: "0644"
# Your own template gets allot_list.consumers and allot_list.addresses.
allot_template: list.env.j2
# Runs on each host whose file changed, and again in later plays until it has succeeded there.
# A handler that listens to `allot list changed` runs too, but only once.
allot_on_change: ""
# Tell allot which list each host runs, once its file and that command have succeeded or failed.
allot_check_in: false
