variable "allot_url" {
  type    = string
  default = "http://127.0.0.1:7171"
}

variable "allot_token" {
  type      = string
  default   = null
  sensitive = true
}

module "tsdb" {
  source = "./.."
  url    = var.allot_url
  token  = var.allot_token
  pool   = "tsdb"
}

# Stands for whatever takes a producer's list: a machine's user data, a config map, a parameter.
resource "terraform_data" "producer" {
  for_each = module.tsdb.assignments
  input    = join(",", each.value.addresses)
}
