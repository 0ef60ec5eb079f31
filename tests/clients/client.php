<?php
// PHP's Memcached extension; see __init__.py.
[, $client, $prefix, $servers, $action] = $argv;
$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, true); // in text, it refuses keys beyond ASCII
if ($client === 'php-consistent') {
    $cache->setOption(Memcached::OPT_DISTRIBUTION, Memcached::DISTRIBUTION_CONSISTENT);
}
if ($client === 'php-ketama') {
    $cache->setOption(Memcached::OPT_LIBKETAMA_COMPATIBLE, true);
}
$cache->setOption(Memcached::OPT_PREFIX_KEY, $prefix);
$cache->setOption(Memcached::OPT_TCP_NODELAY, true);
$cache->addServers(array_map(fn($server) => explode(':', $server), explode(',', $servers)));
foreach (file('php://stdin', FILE_IGNORE_NEW_LINES) as $key) {
    if ($action === 'set') {
        $cache->set($key, 'x');
    } else {
        echo $cache->get($key), "\n";
    }
}
