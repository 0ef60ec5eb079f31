"""examples/sakila: after 10,000 random writes, every key equals what Python makes of the tables."""
import collections
import json
import pathlib
import random

import pytest

from harness.examples import addresses, launch_example, mysql
from marks import with_memcached

SAKILA = pathlib.Path(__file__).resolve().parents[3] / "shared" / "sakila"
ID_LIMITS = {"film": 1100, "actor": 220, "category": 24, "customer": 650, "store": 4, "inventory": 5000,
             "rental": 17000}  # a little above the ids in use, so that there are free ones to move to

# Statements and their weights. {film} is a random id, and {new_film} another.
PLAIN_WRITES = {
    "UPDATE film SET title = 'FILM {n}' WHERE film_id = {film}": 5,
    "UPDATE film SET rental_rate = {n} % 1000 / 100, rating = 1 + {n} % 5 WHERE film_id = {film}": 5,
    "INSERT INTO film (film_id, title, language_id) VALUES ({film}, 'NEW {n}', 1)": 2,
    "UPDATE actor SET last_name = 'ZOË {n}' WHERE actor_id = {actor}": 1,
    "UPDATE category SET name = 'Kind {n}' WHERE category_id = {category}": 0.1,
    "INSERT INTO film_actor (actor_id, film_id) VALUES ({actor}, {film})": 8,
    "UPDATE film_actor SET film_id = {new_film} WHERE film_id = {film} ORDER BY actor_id LIMIT 1": 4,
    "DELETE FROM film_actor WHERE film_id = {film} ORDER BY actor_id LIMIT 1": 6,
    "INSERT INTO film_category (film_id, category_id) VALUES ({film}, {category})": 4,
    "DELETE FROM film_category WHERE film_id = {film} ORDER BY category_id LIMIT 1": 2,
    "INSERT INTO inventory (inventory_id, film_id, store_id) VALUES ({inventory}, {film}, {store})": 8,
    "UPDATE inventory SET store_id = {store} WHERE inventory_id = {inventory}": 6,
    "UPDATE inventory SET film_id = {film} WHERE inventory_id = {inventory}": 4,
    "INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id) "
    "VALUES ('2005-08-01' + INTERVAL {n} MINUTE, {inventory}, {customer}, 1)": 15,
    "UPDATE rental SET return_date = rental_date + INTERVAL {n} SECOND WHERE rental_id = {rental}": 15,
    "UPDATE rental SET customer_id = {customer} WHERE rental_id = {rental}": 8,
    "DELETE FROM rental WHERE rental_id = {rental}": 8,
}


def key_updates(**weights):
    """Only to a free id, since film's trigger runs, and fails, even for an ignored duplicate."""
    statement = ("UPDATE TBL SET TBL_id = {new_TBL} WHERE TBL_id = {TBL} "
                 "AND NOT EXISTS (SELECT * FROM (SELECT 1 FROM TBL WHERE TBL_id = {new_TBL} LIMIT 1) taken)")
    return {statement.replace("TBL", table): weight for table, weight in weights.items()}


FREE_CASCADES = key_updates(customer=5, rental=5, store=0.3)
COSTLY_CASCADES = key_updates(film=5, actor=5, category=2, inventory=5)


def fill_in(statement, generator):
    """With IGNORE, a duplicate or a missing parent changes nothing."""
    ids = {new + table: generator.randint(1, limit) for table, limit in ID_LIMITS.items() for new in ("", "new_")}
    return statement.format(n=generator.randrange(100_000), **ids).replace(" ", " IGNORE ", 1)


def write(site, generator, statements, count):
    """Until `count` statements have changed rows, each in its own transaction. Every kind must be among them."""
    done = collections.Counter()
    with site.connection.cursor() as cursor:
        while missing := count - done.total():
            batch = generator.choices(list(statements), statements.values(), k=min(missing, 200))
            cursor.execute(";".join(fill_in(statement, generator) for statement in batch))
            for statement in batch:
                done[statement] += cursor.rowcount > 0
                cursor.nextset()
    assert set(+done) == set(statements)


def names_by_film(site, links, names):
    names, films = dict(site.sql(names)), collections.defaultdict(list)
    for film, other in sorted(site.sql(links)):
        films[film].append(names[other])
    return {film: ", ".join(each) for film, each in films.items()}


def films(site):
    actors = names_by_film(site, "SELECT film_id, actor_id FROM film_actor",
                           "SELECT actor_id, CONCAT(first_name, ' ', last_name) FROM actor")
    categories = names_by_film(site, "SELECT film_id, category_id FROM film_category",
                               "SELECT category_id, name FROM category")
    return {film: {"title": title, "rating": rating, "rental_rate": str(rate), "actors": actors.get(film),
                   "categories": categories.get(film)}
            for film, title, rating, rate in site.sql("SELECT film_id, title, rating, rental_rate FROM film")}


def rentals(site):
    titles = dict(site.sql("SELECT inventory_id, title FROM inventory JOIN film USING (film_id)"))
    lists = {customer: [] for (customer,) in site.sql("SELECT customer_id FROM customer")}
    for rented, rental, returned, copy, customer in sorted(site.sql(
            "SELECT CAST(rental_date AS CHAR), rental_id, CAST(return_date AS CHAR), inventory_id, customer_id "
            "FROM rental"), reverse=True):
        lists[customer].append({"rental_id": rental, "title": titles[copy], "rental_date": rented,
                                "return_date": returned})
    return {customer: each[:10] for customer, each in lists.items()}


def copies(site):
    counts = collections.Counter(store for (store,) in site.sql("SELECT store_id FROM inventory"))
    return {store: counts[store] for (store,) in site.sql("SELECT store_id FROM store")}


def check_every_key(site):
    """An id that is not in use has no key, or what its query gives for no rows."""
    site.wait_settled()
    for prefix, table, values, no_rows in [("film", "film", films(site), None), ("copies", "store", copies(site), 0),
                                           ("rentals", "customer", rentals(site), [])]:
        ids = range(1, ID_LIMITS[table] + 1)
        for each, text in zip(ids, site.cache.get_many(f"{prefix}:{each}" for each in ids).values()):
            allowed = [values[each]] if each in values else [None, no_rows]
            assert json.loads(text or "null") in allowed, f"{prefix}:{each}"


@pytest.mark.skipif(not SAKILA.is_dir(), reason=f"the Sakila database is not in {SAKILA}")
@with_memcached
def test_every_key_equals_its_query_after_random_writes(site):
    mysql(site.db, SAKILA / "schema.sql")
    mysql(site.db, SAKILA / "data.sql")
    site.sql("USE sakila; ANALYZE TABLE film, film_actor, film_category, inventory, rental")  # for sound query plans
    launch_example(site, "sakila", addresses(DATABASE=site.db, MEMCACHED=site.memcached))
    site.daemon.timeout = 120  # each resync runs a thousand joins
    check_every_key(site)

    generator = random.Random(6)
    write(site, generator, PLAIN_WRITES | FREE_CASCADES | COSTLY_CASCADES, 3000)
    check_every_key(site)
    with site.no_resync():  # which would hide a watch that misses keys
        write(site, generator, PLAIN_WRITES | FREE_CASCADES, 7000)
        check_every_key(site)
        for statement in PLAIN_WRITES | FREE_CASCADES:  # so few that one's miss is seldom mended by another
            write(site, generator, {statement: 1}, 4)
        check_every_key(site)
