# @summary Keeps this node's list of consumers in a file.
#
# Puppet compares the file with allot's X-Checksum-Sha256 header, so it changes only when the list
# does. If allot cannot be reached, or a proxy's page comes instead of a list, the resource fails and
# the file stays as it is.
#
# Puppet can send a token only as `user:token@` in the URL, which it logs. Serve with
# `--public-read` instead, or use a token that may only read.
#
# @example
#   class { 'allot':
#     url    => 'https://allot.example.org',
#     pool   => 'tsdb',
#     path   => '/etc/default/tsdb-consumers',
#     notify => Service['telegraf'],
#   }
#
# @param url The allot server.
# @param pool The pool's name.
# @param path The file to write.
# @param producer This node's id in the pool.
# @param format How the list is written.
class allot (
  String[1]                           $url,
  String[1]                           $pool,
  String[1]                           $path,
  String[1]                           $producer = $trusted['certname'],
  Enum['env', 'csv', 'lines', 'json'] $format   = 'env',
) {
  $segment = Array(Binary($producer, '%s')).map |$byte| {
    $character = sprintf('%c', $byte)
    if $character =~ /[A-Za-z0-9._-]/ { $character } else { sprintf('%%%02X', $byte) }
  }.join

  # Puppet cannot tell allot's answer from a proxy's, so each line must look like one of a list.
  $line = $format ? {
    'env'   => 'ALLOT_(CONSUMERS|PRIMARY)=[^<> ]+',
    'json'  => '[{]"producer":[^<> ]+',
    default => '[^<>{" ]+',
  }

  file { $path:
    ensure       => file,
    source       => "${url}/v1/pools/${pool}/assignments/${segment}?format=${format}",
    checksum     => sha256,
    mode         => '0644',
    validate_cmd => "/usr/bin/env awk '!/^${line}\$/ { bad = 1 } END { exit bad || !NR }' %",
  }
}
