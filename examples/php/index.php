<?php
// Shows the product of /?id=1, from memcached or else from the database.

function read_product(int $id): ?array
{
    $database = new mysqli(getenv('DATABASE'), 'site', getenv('SITE_PASSWORD'), 'shop');
    $database->set_charset('utf8mb4');
    return $database->execute_query('SELECT id, name, stock FROM products WHERE id = ?', [$id])->fetch_assoc();
}

$cache = new Memcached();
$cache->addServers([explode(':', getenv('MEMCACHED_1')), explode(':', getenv('MEMCACHED_2'))]);

$id = (int) ($_GET['id'] ?? 1);
$product = $cache->get("product:$id");
if ($product === false) {
    $product = read_product($id);
    if ($product === null) {
        http_response_code(404);
        exit('No such product');
    }
    $cache->set("product:$id", $product, 300);
}
?>
<!doctype html>
<title>Product</title>
<p><?= htmlspecialchars($product['name']) ?>: <?= $product['stock'] ?> in stock</p>
