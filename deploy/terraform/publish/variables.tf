variable "url" {
  description = "The allot server."
  type        = string
}

variable "pool" {
  description = "The pool's name."
  type        = string
}

variable "consumers" {
  description = "A list of ids, or a map from each id to its `address`, `weight`, `zone` and `labels`. They are required, unless `keep` has them."
  type        = any
  default     = []
}

variable "producers" {
  description = "The same for the listed producers, which may also have a `pin`."
  type        = any
  default     = []
}

variable "keep" {
  description = "The parts that stay as the pool has them, such as those that `allot sync` writes."
  type        = set(string)
  default     = []

  validation {
    condition     = length(setsubtract(var.keep, ["consumers", "producers"])) == 0
    error_message = "Only `consumers` and `producers` can be kept."
  }
}

variable "settings" {
  description = "The pool's settings, such as `{ fanout = 2 }`."
  type        = any
  default     = {}

  validation {
    condition     = !contains([for name in keys(var.settings) : lower(name)], "adopt")
    error_message = "Adopted lists are no part of the stored document. Publish them once with `allot apply`, before this module."
  }
}

variable "reason" {
  description = "Kept in the pool's history."
  type        = string
  default     = "published by Terraform"
}

variable "allow_mass_removal" {
  description = "Permit removing more than half of the consumers or producers."
  type        = bool
  default     = false
}

variable "token" {
  description = "A token with the role `read`, for the plan. Terraform keeps it in the state."
  type        = string
  default     = null
  sensitive   = true
}

variable "ca_cert_pem" {
  description = "Certificates to trust instead of the system's."
  type        = string
  default     = null
}
