# Reads a pool's lists as a map keyed by producer, which is stable under `for_each`.

terraform {
  required_version = ">= 1.4"
  required_providers {
    http = {
      source  = "registry.terraform.io/hashicorp/http"
      version = "~> 3.4"
    }
  }
}

variable "url" {
  description = "The allot server."
  type        = string
}

variable "pool" {
  description = "The pool's name."
  type        = string
}

variable "pool_version" {
  description = "A version to stay at, or `latest`."
  type        = string
  default     = "latest"
}

variable "token" {
  description = "A token with the role `read`. Terraform keeps it in the state."
  type        = string
  default     = null
  sensitive   = true
}

variable "ca_cert_pem" {
  description = "Certificates to trust instead of the system's."
  type        = string
  default     = null
}

data "http" "assignments" {
  url                = "${var.url}/v1/pools/${var.pool}/assignments?version=${var.pool_version}"
  request_headers    = var.token == null ? {} : { Authorization = "Bearer ${var.token}" }
  ca_cert_pem        = var.ca_cert_pem
  request_timeout_ms = 30000

  retry {
    attempts = 3
  }

  # The provider takes a 404 for an answer, and an empty map would destroy every resource.
  lifecycle {
    postcondition {
      condition     = self.status_code == 200
      error_message = "allot answered ${self.status_code}: ${self.response_body}"
    }
  }
}

output "assignments" {
  description = "For each producer: `producer`, `consumers` and `addresses`, primary first."
  value       = jsondecode(data.http.assignments.response_body).assignments
}
