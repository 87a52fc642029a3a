terraform {
  required_providers {
    restapi = {
      source = "registry.terraform.io/mastercard/restapi"
    }
  }
}

variable "allot_url" {
  type    = string
  default = "http://127.0.0.1:7171"
}

variable "allot_token" {
  type      = string
  default   = null
  sensitive = true
}

variable "relays" {
  type    = any
  default = ["relay-1", "relay-2", "relay-3", "relay-4"]
}

# Set this to ["consumers"] if `allot sync` follows the relays.
variable "keep" {
  type    = set(string)
  default = []
}

provider "restapi" {
  uri          = var.allot_url
  bearer_token = var.allot_token
}

module "relays" {
  source    = "./.."
  url       = var.allot_url
  token     = var.allot_token
  pool      = "relays"
  settings  = { fanout = 2 }
  consumers = var.relays
  producers = "web-[01:12]"
  keep      = var.keep
}

# Stands for whatever takes a producer's list: a machine's user data, a config map, a parameter.
resource "terraform_data" "producer" {
  for_each = module.relays.assignments
  input    = join(",", each.value.addresses)
}

output "lists" {
  value = { for producer, resource in terraform_data.producer : producer => resource.input }
}
