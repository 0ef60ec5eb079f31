# Dalli; see __init__.py.
require 'dalli'

_client, prefix, servers, action = ARGV
cache = Dalli::Client.new(servers.split(','), namespace: prefix.empty? ? nil : prefix.chomp(':'))
$stdin.binmode.each_line(chomp: true) do |key|
  key = key.force_encoding('UTF-8')
  action == 'set' ? cache.set(key, 'x') : puts(cache.get(key))
end
