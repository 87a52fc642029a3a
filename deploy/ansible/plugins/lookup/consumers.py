"""Gives one producer's list."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase
from ansible_collections.allot.fleet.plugins.module_utils.api import (
    AllotError,
    Pool,
    segment,
)

DOCUMENTATION = r"""
name: consumers
short_description: A producer's consumers, primary first
description:
  - Gives a list, also if it has one member. An unknown producer or an outage is an error.
author: The allot project
options:
  _terms:
    description: The pool's name, and the producer's id.
    required: true
  field:
    description: V(addresses) gives what to connect to, and V(consumers) the ids.
    type: str
    choices: [addresses, consumers]
    default: addresses
  version:
    description: A version to read instead of the newest, so that a whole play sees one.
    type: raw
  url:
    description: The server.
    type: str
    default: http://127.0.0.1:7171
    env: [{name: ALLOT_URL}]
    vars: [{name: allot_url}]
  token:
    description: A token with the role C(read).
    type: str
    env: [{name: ALLOT_TOKEN}]
    vars: [{name: allot_token}]
  ca_cert:
    description: A PEM file to trust instead of the system's certificates.
    type: str
    env: [{name: ALLOT_CA_CERT}]
    vars: [{name: allot_ca_cert}]
"""

EXAMPLES = r"""
- name: Point the agent at its consumers
  ansible.builtin.lineinfile:
    path: /etc/agent.conf
    regexp: ^servers=
    line: servers={{ lookup('allot.fleet.consumers', 'tsdb', inventory_hostname) | join(',') }}
"""

RETURN = r"""
_raw:
  description: The producer's list.
  type: list
  elements: str
"""


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(
        self, terms: list[Any], variables: Any = None, **kwargs: Any
    ) -> list[list[str]]:
        if len(terms) != 2:
            raise AnsibleLookupError(
                "name a pool and a producer, as in 'tsdb', inventory_hostname"
            )
        self.set_options(var_options=variables, direct=kwargs)
        # A variable may be a template, as one that reads a vault is.
        url, token, ca_cert = (
            self._templar.template(self.get_option(name))
            for name in ("url", "token", "ca_cert")
        )
        try:
            answer = Pool(url, terms[0], token, ca_cert).request(
                "GET",
                f"/assignments/{segment(terms[1])}",
                version=self.get_option("version"),
            )
        except AllotError as error:
            raise AnsibleLookupError(str(error)) from None
        # Ansible would join a flat list of strings into one.
        return [answer[self.get_option("field")]]
