"""Publishes or retires a pool."""

from __future__ import annotations

import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule, env_fallback
from ansible_collections.allot.fleet.plugins.module_utils.api import AllotError, Pool

DOCUMENTATION = r"""
module: pool
short_description: Publish or retire a pool
description:
  - Makes a pool's document the given one. Enrolled producers, drains and measured traffic stay.
  - Run it once, on the controller. The order and the spelling of the members make no change.
author: The allot project
attributes:
  check_mode:
    description: Gives the lists that the real write would, and fails if that would be refused.
    support: full
  diff_mode:
    description: Shows the document before and after, with a line for each member.
    support: full
options:
  name:
    description: The pool's name.
    type: str
    required: true
    aliases: [pool]
  state:
    description: V(absent) retires the pool, and needs O(allow_mass_removal).
    type: str
    choices: [present, absent]
    default: present
  consumers:
    description:
      - A list of ids, or a map from each id to its C(address), C(weight), C(zone) and C(labels).
      - They are required, unless O(keep) has V(consumers).
    type: raw
  producers:
    description: The same for the listed producers, which may also have a C(pin).
    type: raw
  keep:
    description:
      - These parts stay as the pool has them, such as those that C(allot sync) writes.
      - A pool that is being created takes them from this task.
    type: list
    elements: str
    choices: [consumers, producers]
    default: []
  fanout:
    description: Consumers per producer. Left out, it is 3.
    type: int
  settings:
    description: The pool's other settings, such as C(rebalance) or C(rollout).
    type: dict
    default: {}
  adopt:
    description: Lists to start from, by producer, for those that the pool does not have yet.
    type: dict
  reason:
    description: Kept in the pool's history.
    type: str
    default: published by Ansible
  allow_mass_removal:
    description: Permit removing more than half of the consumers or producers.
    type: bool
    default: false
  max_changed:
    description: Refuse if more lists than this would change.
    type: int
  url:
    description: The server. Left out, it is E(ALLOT_URL).
    type: str
    default: http://127.0.0.1:7171
  token:
    description:
      - A token with the role C(write); for a check, C(read) will do. Left out, it is E(ALLOT_TOKEN).
    type: str
  ca_cert:
    description: A PEM file to trust instead of the system's. Left out, it is E(ALLOT_CA_CERT).
    type: path
"""

EXAMPLES = r"""
# Run this with ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1. Otherwise the groups lack
# the hosts of any inventory source that cannot be parsed, and those leave the pool.
- name: Publish the pool
  allot.fleet.pool:
    name: tsdb
    fanout: 2
    consumers: "{{ groups.tsdb }}"
    producers: "{{ groups.web }}"
  delegate_to: localhost
  run_once: true
  register: tsdb
"""

RETURN = r"""
version:
  description: The pool's version. After a check it is the present one, and 0 for a new pool.
  type: int
  returned: success
changes:
  description: The ids that were added, removed or changed, and the C(moves).
  type: dict
  returned: if the pool exists or is created
assignments:
  description: For each producer, its C(consumers) and C(addresses), primary first.
  type: dict
  returned: if O(state=present)
"""

ARGUMENTS = {
    "name": {"required": True, "aliases": ["pool"]},
    "state": {"choices": ["present", "absent"], "default": "present"},
    "consumers": {"type": "raw"},
    "producers": {"type": "raw"},
    "keep": {
        "type": "list",
        "elements": "str",
        "choices": ["consumers", "producers"],
        "default": [],
    },
    "fanout": {"type": "int"},
    "settings": {"type": "dict", "default": {}},
    "adopt": {"type": "dict"},
    "reason": {"default": "published by Ansible"},
    "allow_mass_removal": {"type": "bool", "default": False},
    "max_changed": {"type": "int"},
    "url": {
        "default": "http://127.0.0.1:7171",
        "fallback": (env_fallback, ["ALLOT_URL"]),
    },
    "token": {"no_log": True, "fallback": (env_fallback, ["ALLOT_TOKEN"])},
    "ca_cert": {"type": "path", "fallback": (env_fallback, ["ALLOT_CA_CERT"])},
}

# A dry run gives these as warnings.
REFUSALS = ("mass_removal", "max_changed", "rollout_held")


def document_at(pool: Pool, version: int | str) -> Any:
    """None for a pool that is not yet created, or retired."""
    try:
        return pool.request("GET", version=version) if version else None
    except AllotError as error:
        if error.code == "pool_not_found":
            return None
        raise


def as_text(document: dict[str, Any] | None) -> str:
    lines = []
    for field, value in (document or {}).items():
        if field in ("consumers", "producers"):
            lines.append(f"{field}:")
            lines += [
                f"  {name}: {json.dumps(fields)}" for name, fields in value.items()
            ]
        else:
            lines.append(f"{field}: {json.dumps(value)}")
    return "".join(f"{line}\n" for line in lines)


def write(pool: Pool, params: dict[str, Any], is_check: bool) -> Any:
    query = {
        "reason": params["reason"],
        "allow": "mass_removal" if params["allow_mass_removal"] else None,
        "max_changed": params["max_changed"],
    }
    if params["state"] == "absent":
        return pool.request("DELETE", dry_run=is_check, **query)
    query["keep"] = ",".join(params["keep"]) or None
    fields = {
        name: params[name] for name in ("consumers", "producers", "fanout", "adopt")
    }
    document = params["settings"] | {
        name: it for name, it in fields.items() if it is not None
    }
    if is_check:
        return pool.request("POST", "/plan", document, document=True, **query)
    return pool.request("PUT", "", document, **query)


def run(module: AnsibleModule) -> dict[str, Any]:
    params, is_check = module.params, module.check_mode
    pool = Pool(params["url"], params["name"], params["token"], params["ca_cert"])
    try:
        written = write(pool, params, is_check)
    except AllotError as error:
        if error.code == "pool_not_found":
            return {"changed": False, "version": 0}
        raise
    for warning in written["warnings"]:
        if warning["code"] in REFUSALS:
            raise AllotError(warning["detail"])
        module.warn(warning["detail"])

    version = written["version"]
    result = {name: written[name] for name in ("changed", "version", "changes")}
    if params["state"] == "present":
        lists = (
            written
            if is_check
            else pool.request("GET", "/assignments", version=version)
        )
        result["assignments"] = lists["assignments"]
    if module._diff and written["changed"]:
        before = document_at(pool, version if is_check else version - 1)
        after = written.get("document") if is_check else document_at(pool, version)
        result["diff"] = {"before": as_text(before), "after": as_text(after)}
    return result


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    params = module.params
    needs_consumers = params["state"] == "present" and "consumers" not in params["keep"]
    if needs_consumers and params["consumers"] is None:
        module.fail_json(msg="consumers is missing; give some, or keep the pool's own")
    try:
        module.exit_json(**run(module))
    except AllotError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
