# Manages a pool. `plan` asks allot which lists the members would give, and `apply` publishes them.
# The caller configures the `restapi` provider, with the same server and a token that may write.

terraform {
  required_version = ">= 1.4"
  required_providers {
    http = {
      source  = "registry.terraform.io/hashicorp/http"
      version = "~> 3.4"
    }
    restapi = {
      source  = "registry.terraform.io/mastercard/restapi"
      version = "~> 3.0"
    }
  }
}

locals {
  path    = "/v1/pools/${var.pool}"
  keep    = length(var.keep) == 0 ? "" : "&keep=${join(",", var.keep)}"
  query   = "reason=${urlencode(var.reason)}&allow=${var.allow_mass_removal ? "mass_removal" : ""}${local.keep}"
  headers = var.token == null ? {} : { Authorization = "Bearer ${var.token}" }
  members = { consumers = var.consumers, producers = var.producers }
  planned = jsondecode(data.http.plan.response_body)
}

data "http" "plan" {
  url                = "${var.url}${local.path}/plan?document=true&${local.query}"
  method             = "POST"
  request_body       = jsonencode(merge(var.settings, local.members))
  request_headers    = local.headers
  ca_cert_pem        = var.ca_cert_pem
  request_timeout_ms = 300000

  retry {
    attempts = 3
  }

  lifecycle {
    postcondition {
      condition     = self.status_code == 200
      error_message = "allot answered ${self.status_code}: ${self.response_body}"
    }
    postcondition {
      condition     = !contains(try(jsondecode(self.response_body).warnings[*].code, []), "mass_removal")
      error_message = "This removes more than half of the consumers or producers. If that is meant, set allow_mass_removal."
    }
    postcondition {
      condition     = !contains(try(jsondecode(self.response_body).warnings[*].code, []), "rollout_held")
      error_message = "This drops the setting rollout while a rollout is paused or halted. Keep the setting, or first resume or finish the rollout."
    }
  }
}

# It is sent in canonical form, as it is read back. So only a real difference shows as drift.
# A kept part is sent as it was given, which allot uses only to create the pool.
resource "restapi_object" "pool" {
  object_id     = var.pool
  force_new     = [var.pool]
  data          = jsonencode(merge(local.planned.document, { for part in var.keep : part => local.members[part] }))
  path          = "/v1/pools"
  create_method = "PUT"
  create_path   = "${local.path}?${local.query}"
  update_path   = "${local.path}?${local.query}"
  destroy_path  = "${local.path}?reason=destroyed+by+Terraform&allow=mass_removal"

  ignore_changes_to = length(var.keep) == 0 ? null : sort(var.keep)
}

# Another write between `plan` and `apply` can lead to other lists. Nothing is then given the planned ones.
data "http" "published" {
  depends_on         = [restapi_object.pool]
  url                = "${var.url}${local.path}/plan?${local.query}"
  method             = "POST"
  request_body       = jsonencode(local.planned.document)
  request_headers    = local.headers
  ca_cert_pem        = var.ca_cert_pem
  request_timeout_ms = 300000

  retry {
    attempts = 3
  }

  lifecycle {
    postcondition {
      condition = try(alltrue([
        for producer, list in jsondecode(self.response_body).assignments :
        list == lookup(local.planned.assignments, producer, list)
      ]), false)
      error_message = "The pool was changed after the plan, and its lists are not the planned ones. Plan and apply again."
    }
  }
}

output "assignments" {
  description = "For each producer: `producer`, `consumers` and `addresses`, primary first. They are known at plan time."
  value       = local.planned.assignments
  depends_on  = [data.http.published]
}
