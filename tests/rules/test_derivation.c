/* Queries on the tables of derive_fixture.h, and the watches that they must give. */
#include "rules/derive_fixture.h"

static void test_joins(void **state)
{
    (void)state;
    derives("k:{u}", "SELECT id, title FROM posts WHERE author = :u AND state = 'live' ORDER BY id DESC LIMIT 20",
            "posts(id author title state): u=author if state = 'live'\n");
    derives("k:{u}",
            "SELECT p.title, u.name FROM follows f JOIN posts p ON p.author = f.star JOIN users u ON u.id = p.author "
            "WHERE f.fan = :u ORDER BY p.id DESC LIMIT 20",
            "follows(fan star): u=fan\n"
            "posts(id author title): u=? by SELECT DISTINCT fan AS u FROM follows WHERE star = :author\n"
            "users(id name): u=? by SELECT DISTINCT fan AS u FROM follows WHERE star = :id\n");
    derives("k:{p}",
            "SELECT c.body, u.name FROM posts p, comments c, users u WHERE p.id = :p AND c.post_id = p.id AND u.id = "
            "c.user_id AND c.spam = 0",
            "posts(id): p=id\n"
            "comments(id post_id user_id body spam): p=post_id if spam = 0\n"
            "users(id name): p=? by SELECT DISTINCT post_id AS p FROM comments WHERE user_id = :id AND spam = 0\n");
    derives("k:{u}", "SELECT boss.name FROM users me JOIN users boss ON boss.id = me.boss WHERE me.id = :u",
            "users(id boss): u=id\n"
            "users(id name): u=? by SELECT DISTINCT id AS u FROM users WHERE boss = :id\n");
    derives("k:{t}",
            "SELECT p.title FROM tags t JOIN post_tags pt ON pt.tag_id = t.id JOIN posts p ON p.id = pt.post_id WHERE "
            "t.slug = :t",
            "tags(id slug): t=slug\n"
            "post_tags(post_id tag_id): t=? by SELECT DISTINCT slug AS t, CAST(slug AS BINARY) FROM tags WHERE id = "
            ":tag_id\n"
            "posts(id title): t=? by SELECT DISTINCT t2.slug AS t, CAST(t2.slug AS BINARY) FROM post_tags t1, tags t2 "
            "WHERE t1.post_id = :id AND t2.id = t1.tag_id\n");
    derives("k:{p}", "SELECT body FROM comments NATURAL JOIN post_tags WHERE post_id = :p",
            "comments(id post_id body): p=post_id\n"
            "post_tags(post_id tag_id): p=post_id\n");
    derives(
        "k:{u}:{t}",
        "SELECT p.id FROM posts p JOIN post_tags pt ON pt.post_id = p.id WHERE p.author = :u AND pt.tag_id = :t",
        "posts(id author): u=author t=*\n"
        "post_tags(post_id tag_id): u=? t=tag_id by SELECT DISTINCT author AS u, :tag_id AS t FROM posts WHERE id = "
        ":post_id\n");
    derives("k:{u}", "SELECT peer.name FROM users me JOIN users peer ON peer.boss <=> me.boss WHERE me.id = :u",
            "users(id boss): u=id\n"
            "users(id name boss): u=? by SELECT DISTINCT id AS u FROM users WHERE boss <=> :boss\n");
    derives("k:{a}:{b}", "SELECT 1 FROM follows WHERE (fan, star) = (:a, :b)", "follows(fan star): a=fan b=star\n");
    derives("k",
            "SELECT COUNT(*) FROM posts WHERE state IN ('live', 'pinned') AND NOT (views BETWEEN -1 AND 9 OR title IS "
            "NULL)",
            "posts(id title state views): if state IN ('live', 'pinned') AND NOT ((views BETWEEN -1 AND 9 OR title IS "
            "NULL))\n");
    derives(
        "k:{t}:{s}",
        "SELECT c.name FROM orders o JOIN lines l ON l.tenant = o.tenant AND l.order_id = o.id JOIN items c ON "
        "c.tenant = l.tenant AND c.id = l.item WHERE o.tenant = :t AND o.shop = :s",
        "orders(tenant id shop): t=tenant s=shop\n"
        "lines(tenant order_id item): t=tenant s=? by SELECT DISTINCT :tenant AS t, shop AS s FROM orders WHERE "
        "tenant = :tenant AND id = :order_id\n"
        "items(tenant id name): t=tenant s=? by SELECT DISTINCT :tenant AS t, t2.shop AS s FROM lines t1, orders t2 "
        "WHERE t1.tenant = :tenant AND t1.item = :id AND t2.tenant = :tenant AND t2.id = t1.order_id\n");
}

static void test_outer_joins(void **state)
{
    (void)state;
    derives(
        "k:{u}",
        "SELECT p.title, COUNT(c.id) FROM posts p LEFT JOIN comments c ON c.post_id = p.id AND c.spam = 0 WHERE "
        "p.author = :u GROUP BY p.id",
        "posts(id author title): u=author\n"
        "comments(id post_id spam): u=? if spam = 0 by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id\n");
    derives(
        "k:{u}",
        "SELECT p.title, c.body FROM posts p LEFT JOIN comments c ON c.post_id = p.id AND p.author = :u AND p.state ="
        " 'live'",
        "posts(id author title state): u=*\n"
        "comments(id post_id body): u=? by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id AND state = "
        "'live'\n");
    derives("k:{u}",
            "SELECT p.title FROM posts p LEFT JOIN comments c ON c.post_id = p.id WHERE c.user_id = :u AND c.spam = 0",
            "comments(id post_id user_id spam): u=user_id if spam = 0\n"
            "posts(id title): u=? by SELECT DISTINCT user_id AS u FROM comments WHERE post_id = :id AND spam = 0\n");
    derives(
        "k:{u}",
        "SELECT p.title FROM comments c RIGHT JOIN posts p ON c.post_id = p.id WHERE p.author = :u AND c.id IS NULL",
        "posts(id author title): u=author\n"
        "comments(id post_id): u=? by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id\n");
    derives(
        "k:{u}",
        "SELECT p.title FROM posts p LEFT JOIN comments c ON c.post_id = p.id WHERE p.author = :u OR c.user_id = :u",
        "posts(id author title): u=author\n"
        "comments(id post_id user_id): u=user_id\n"
        "posts(id author title): u=? by SELECT DISTINCT user_id AS u FROM comments WHERE post_id = :id\n"
        "comments(id post_id user_id): u=? by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id\n");
    derives("k:{u}",
            "SELECT p.title FROM posts p LEFT JOIN comments c ON c.post_id = p.id WHERE c.user_id = :u OR c.id IS NULL",
            "posts(id title): u=*\n"
            "comments(id post_id user_id): u=*\n");
    derives(
        "k:{a}:{u}",
        "SELECT p.title, c.id FROM posts p LEFT JOIN comments c ON c.post_id = p.id AND c.user_id = :u WHERE p.author"
        " = :a",
        "posts(id author title): a=author u=*\n"
        "comments(id post_id user_id): a=? u=user_id by SELECT DISTINCT author AS a, :user_id AS u FROM posts WHERE "
        "id = :post_id\n");
    derives("k:{p}", "SELECT tag_id FROM comments RIGHT JOIN post_tags USING (post_id) WHERE post_id = :p",
            "comments(id post_id): p=post_id\n"
            "post_tags(post_id tag_id): p=post_id\n");
}

static void test_alternatives(void **state)
{
    (void)state;
    derives("k:{u}", "SELECT fan, star FROM follows WHERE fan = :u OR star = :u",
            "follows(fan star): u=fan\n"
            "follows(fan star): u=star\n");
    derives("k:{u}", "SELECT 1 FROM follows WHERE :u IN (fan, star)",
            "follows(fan star): u=fan\n"
            "follows(fan star): u=star\n");
    derives("k:{a}:{b}", "SELECT name FROM users WHERE id IN (:a, :b)",
            "users(id name): a=id b=*\n"
            "users(id name): a=* b=id\n");
    derives("k:{u}", "SELECT id FROM posts WHERE author = :u OR state = 'pinned'",
            "posts(id author state): u=author\n"
            "posts(id author state): u=* if state = 'pinned'\n");
    derives("k:{u}", "SELECT id FROM posts WHERE (author = :u AND state = 'live') OR (author = :u AND views > 9)",
            "posts(id author state views): u=author if state = 'live' OR views > 9\n");
    derives("k:{u}", "SELECT id FROM posts WHERE author = :u OR LENGTH(title) > 9", "posts(id author title): u=*\n");
    derives("k:{u}", "SELECT id FROM posts WHERE :u = 0 OR author = :u",
            "posts(id author): u=? by SELECT 0 AS u\n"
            "posts(id author): u=author\n");
    derives("k:{u}", "SELECT id FROM posts WHERE NOT (author <> :u)", "posts(id author): u=author\n");
    derives("k:{u}", "SELECT id FROM posts WHERE NOT (author = :u)", "posts(id author): u=*\n");
    derives("k:{u}",
            "SELECT id FROM posts WHERE author = :u UNION SELECT post_id FROM comments WHERE user_id = :u ORDER BY id "
            "LIMIT 5",
            "posts(id author): u=author\n"
            "comments(id post_id user_id): u=user_id\n");
}

static void test_subqueries(void **state)
{
    (void)state;
    derives("k:{u}",
            "SELECT p.title, (SELECT COUNT(*) FROM comments c WHERE c.post_id = p.id) FROM posts p WHERE p.author = :u",
            "posts(id author title): u=author\n"
            "comments(id post_id): u=? by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id\n");
    derives("k:{u}", "SELECT title FROM posts WHERE author IN (SELECT star FROM follows WHERE fan = :u)",
            "follows(fan star): u=fan\n"
            "posts(id author title): u=? by SELECT DISTINCT fan AS u FROM follows WHERE star = :author\n");
    derives("k:{u}",
            "SELECT title FROM posts WHERE author IN (SELECT :u UNION SELECT star FROM follows WHERE fan = :u)",
            "posts(id author title): u=author\n"
            "follows(fan star): u=fan\n"
            "posts(id author title): u=? by SELECT DISTINCT fan AS u FROM follows WHERE star = :author\n");
    derives(
        "k:{u}",
        "SELECT title FROM posts p WHERE EXISTS (SELECT * FROM comments c WHERE c.post_id = p.id AND c.user_id = :u)",
        "comments(id post_id user_id): u=user_id\n"
        "posts(id title): u=? by SELECT DISTINCT user_id AS u FROM comments WHERE post_id = :id\n");
    derives(
        "k:{u}",
        "SELECT title FROM posts p WHERE NOT EXISTS (SELECT * FROM comments c WHERE c.post_id = p.id AND c.user_id = "
        ":u)",
        "posts(id title): u=*\n"
        "comments(id post_id user_id): u=user_id\n");
    derives("k:{u}", "SELECT title FROM posts WHERE author = :u AND id NOT IN (SELECT post_id FROM post_tags)",
            "posts(id author title): u=author\n"
            "post_tags(post_id tag_id): u=? by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id\n");
    derives("k:{u}", "SELECT name FROM users WHERE id = :u AND id NOT IN (SELECT boss FROM users)",
            "users(id name): u=id\n"
            "users(id boss): u=*\n");
    derives("k:{p}", "SELECT name FROM users WHERE id = (SELECT author FROM posts WHERE id = :p)",
            "posts(id author): p=id\n"
            "users(id name): p=? by SELECT DISTINCT id AS p FROM posts WHERE author = :id\n");
    derives("k:{u}", "SELECT COUNT(*), (SELECT name FROM users WHERE id = :u) FROM posts WHERE author = :u",
            "posts(id author): u=author\n"
            "users(id name): u=id\n");
    derives("k:{u}",
            "SELECT COUNT(*), (SELECT COUNT(*) FROM users x WHERE x.boss <=> p.author) FROM posts p WHERE author = :u",
            "posts(id author): u=author\n"
            "users(id boss): u=*\n");
    derives("k:{u}", "SELECT p.name FROM users p WHERE p.id = :u AND EXISTS (SELECT 1 FROM posts p WHERE p.id = boss)",
            "users(id name boss): u=id\n"
            "posts(id): u=? by SELECT DISTINCT id AS u FROM users WHERE boss = :id\n");
    derives(
        "k:{u}",
        "SELECT l.title FROM users u, LATERAL (SELECT title FROM posts WHERE author = u.id LIMIT 3) l WHERE u.id = :u",
        "users(id): u=id\n"
        "posts(id author title): u=author\n");
}

static void test_derived_tables(void **state)
{
    (void)state;
    derives("k:{u}", "SELECT n FROM (SELECT author, COUNT(*) n FROM posts GROUP BY 1) d WHERE author = :u",
            "posts(id author): u=author\n");
    derives("k:{u}",
            "SELECT n FROM (SELECT author, COUNT(*) n FROM posts GROUP BY author WITH ROLLUP) d WHERE author = :u",
            "posts(id author): u=*\n");
    derives("k:{u}", "SELECT n FROM (SELECT author, COUNT(*) n FROM posts GROUP BY state) d WHERE author = :u",
            "posts(id author state): u=*\n");
    derives("k:{u}", "SELECT id FROM (SELECT id, author FROM posts ORDER BY views LIMIT 9) d WHERE author = :u",
            "posts(id author views): u=*\n");
    derives(
        "k:{u}",
        "SELECT id FROM (SELECT id, author, ROW_NUMBER() OVER w r FROM posts WINDOW w AS (PARTITION BY author ORDER "
        "BY views)) d WHERE author = :u AND r < 4",
        "posts(id author views): u=author\n");
    derives("k:{u}", "SELECT r FROM (SELECT author, RANK() OVER (ORDER BY views) r FROM posts) d WHERE author = :u",
            "posts(id author views): u=*\n");
    derives("k:{u}", "SELECT author AS who, SUM(views) FROM posts GROUP BY who HAVING who = :u",
            "posts(id author views): u=author\n");
    derives(
        "k:{s}", "SELECT n FROM (SELECT state, COUNT(*) n FROM posts GROUP BY state) d WHERE state = :s",
        "posts(id state): s=state\n"
        "posts(id state): s=? by SELECT DISTINCT state AS s, CAST(state AS BINARY) FROM posts WHERE state = :state\n");
    derives(
        "k:{a}:{b}",
        "WITH f (me, you) AS (SELECT fan, star FROM follows) SELECT x.you FROM f x JOIN f y USING (you) WHERE x.me = "
        ":a AND y.me = :b",
        "follows(fan star): a=fan b=*\n"
        "follows(fan star): a=? b=fan by SELECT DISTINCT fan AS a, :fan AS b FROM follows WHERE star = :star\n");
    derives(
        "k:{u}",
        "WITH RECURSIVE team AS (SELECT id FROM users WHERE id = :u UNION ALL SELECT u.id FROM users u JOIN team t ON"
        " u.boss = t.id) SELECT id FROM team",
        "users(id boss): u=*\n");
    derives(
        "k:{u}",
        "SELECT id FROM (SELECT id, author who FROM posts UNION ALL SELECT id, user_id FROM comments) d WHERE who = "
        ":u",
        "posts(id author): u=author\n"
        "comments(id user_id): u=user_id\n");
    derives("k:{u}", "WITH unused AS (SELECT name FROM users) SELECT id FROM posts WHERE author = :u",
            "posts(id author): u=author\n");
    derives("k:{u}", "SELECT title FROM live_posts WHERE author = :u",
            "posts(id author title state): u=author if state = 'live'\n");
    derives(
        "k:{u}", "SELECT title, comments FROM popular_posts WHERE author = :u",
        "posts(id author title state): u=author if state = 'live'\n"
        "comments(id post_id): u=? by SELECT DISTINCT author AS u FROM posts WHERE id = :post_id AND state = 'live'\n");
}

static void test_spellings(void **state)
{
    (void)state;
    derives("k:{d}", "SELECT SUM(views) FROM posts WHERE DATE(at) = :d", "posts(id views at): d=at.date\n");
    derives("k:{y}:{m}",
            "SELECT p.id, u.name FROM posts p JOIN users u ON u.id = p.author WHERE YEAR(at) = :y AND MONTH(at) = :m",
            "posts(id author at): y=at.year m=at.month\n"
            "users(id name): y=? m=? by SELECT DISTINCT YEAR(at) AS y, MONTH(at) AS m FROM posts WHERE author = :id\n");
    derives("k:{e}", "SELECT id FROM users WHERE LOWER(email) = :e",
            "users(id email): e=? by SELECT LOWER((CONVERT(:email USING utf8mb4) COLLATE utf8mb4_general_ci)) AS e\n");
    derives("k:{t}", "SELECT p.id FROM tags t JOIN posts p ON p.state = t.slug WHERE t.slug = :t",
            "tags(id slug): t=slug\n"
            "posts(id state): t=? by SELECT DISTINCT slug AS t, CAST(slug AS BINARY) FROM tags WHERE slug = :state\n");
    derives("k:{p}", "SELECT t.id FROM posts p JOIN tags t ON t.slug = p.id WHERE p.id = :p",
            "posts(id): p=id\n"
            "tags(id slug): p=? by SELECT DISTINCT id AS p FROM posts WHERE id = (CONVERT(:slug USING utf8mb4) COLLATE "
            "utf8mb4_general_ci)\n");
    derives("k:{b}", "SELECT id FROM users WHERE IFNULL(boss, 0) = :b",
            "users(id boss): b=? by SELECT IFNULL(CAST(:boss AS SIGNED), 0) AS b\n");
    derives("k:{b}", "SELECT p.id FROM posts p LEFT JOIN users u ON u.id = p.author WHERE IFNULL(boss, 0) = :b",
            "posts(id author): b=*\n"
            "users(id boss): b=*\n");
    derives("k:{x}", "SELECT 1 FROM tags WHERE id = :x OR slug = :x", "tags(id slug): x=*\n");
    derives(
        "k:{u}:{q}:{from}:{page}",
        "SELECT id FROM posts WHERE author = :u AND title LIKE CONCAT('%', :q, '%') AND at >= :from LIMIT 20 OFFSET "
        "(:page - 1) * 20",
        "posts(id author title at): u=author q=* from=* page=*\n");
    derives("k:{u}:{q}", "SELECT MATCH (title) AGAINST (:q) FROM posts WHERE author = :u",
            "posts(id author title): u=* q=*\n");
}

static void test_applications(void **state)
{
    (void)state;
    derives("k:{film}",
            "SELECT f.title, GROUP_CONCAT(a.last_name) FROM film f LEFT JOIN film_actor fa USING (film_id) LEFT JOIN "
            "actor a USING (actor_id) WHERE f.film_id = :film GROUP BY f.film_id",
            "film(film_id title): film=film_id\n"
            "film_actor(actor_id film_id): film=film_id\n"
            "actor(actor_id last_name): film=? by SELECT DISTINCT film_id AS film FROM film_actor WHERE actor_id = "
            ":actor_id\n");
    derives(
        "k:{customer}",
        "SELECT f.title FROM rental r JOIN inventory i USING (inventory_id) JOIN film f USING (film_id) WHERE "
        "r.customer_id = :customer AND r.return_date IS NULL",
        "rental(rental_id inventory_id customer_id return_date): customer=customer_id if return_date IS NULL\n"
        "inventory(inventory_id film_id): customer=? by SELECT DISTINCT customer_id AS customer FROM rental WHERE "
        "inventory_id = :inventory_id AND return_date IS NULL\n"
        "film(film_id title): customer=? by SELECT DISTINCT t2.customer_id AS customer FROM inventory t1, rental t2 "
        "WHERE t1.film_id = :film_id AND t2.inventory_id = t1.inventory_id AND t2.return_date IS NULL\n");
    derives(
        "k:{post}",
        "SELECT p.post_title, file.meta_value FROM wp_posts p LEFT JOIN wp_postmeta thumb ON thumb.post_id = p.ID AND"
        " thumb.meta_key = '_thumbnail_id' LEFT JOIN wp_postmeta file ON file.post_id = thumb.meta_value AND "
        "file.meta_key = '_wp_attached_file' WHERE p.ID = :post",
        "wp_posts(ID post_title): post=ID\n"
        "wp_postmeta(meta_id post_id meta_key meta_value): post=post_id if meta_key = '_thumbnail_id'\n"
        "wp_postmeta(meta_id post_id meta_key meta_value): post=? if meta_key = '_wp_attached_file' by SELECT "
        "DISTINCT post_id AS post FROM wp_postmeta WHERE meta_value = CAST(:post_id AS SIGNED) AND meta_key = "
        "'_thumbnail_id'\n");
    derives(
        "k:{term}",
        "SELECT wp_posts.ID FROM wp_posts LEFT JOIN wp_term_relationships tr ON (wp_posts.ID = tr.object_id) WHERE "
        "1=1 AND (tr.term_taxonomy_id IN (:term)) AND ((wp_posts.post_status = 'publish')) GROUP BY wp_posts.ID LIMIT"
        " 0, 10",
        "wp_term_relationships(object_id term_taxonomy_id): term=term_taxonomy_id\n"
        "wp_posts(ID post_status): term=? if post_status = 'publish' by SELECT DISTINCT term_taxonomy_id AS term FROM"
        " wp_term_relationships WHERE object_id = :ID\n");
}

static void test_fields_take_the_types_of_what_they_are_compared_with(void **state)
{
    (void)state;
    struct trial trial = {0};
    assert_true(
        try_query(&trial, "k:{u}:{q}:{from}:{day}:{page}:{other}",
                  "SELECT :other FROM live_posts WHERE author = :u AND title LIKE CONCAT(:q, '%') AND at > :from "
                  "AND DATE(at) <> :day LIMIT 20 OFFSET (:page - 1) * 20"));
    const char *types[] = {"int", "varchar(99)", "datetime", "date", "bigint"};
    const struct derived_field *fields = trial.derivation->fields;
    for (size_t i = 0; i < COUNT(types); i++) {
        assert_string_equal(fields[i].type, types[i]);
        assert_int_equal(fields[i].is_count, i == 4);
    }
    assert_null(fields[5].type);
    end_trial(&trial);
}

static void test_a_lookup_names_the_columns_that_it_searches_by(void **state)
{
    (void)state;
    struct trial trial = {0};
    assert_true(try_query(&trial, "k:{u}",
                          "SELECT u.name FROM users u JOIN comments c ON c.user_id = u.id "
                          "JOIN posts p ON p.id = c.post_id WHERE p.author = :u"));
    const struct derived_watch *watch = trial.derivation->watches;
    while (strcmp(watch->table->name, "users") != 0)
        watch++;
    const char *searches[][2] = {{"comments", "user_id"}, {"posts", "id"}};
    assert_int_equal(watch->search_count, COUNT(searches));
    for (size_t i = 0; i < COUNT(searches); i++) {
        const struct lookup_search *search = &watch->searches[i];
        assert_string_equal(search->table->name, searches[i][0]);
        assert_int_equal(search->columns.count, 1);
        assert_string_equal(search->table->columns[search->columns.at[0]].name, searches[i][1]);
    }
    end_trial(&trial);
}

static void test_an_application_compares_text_by_its_collation(void **state)
{
    (void)state;
    for (int folds = 0; folds < 2; folds++) {
        struct trial trial = {.is_run_by_application = true};
        assert_true(try_query(&trial, folds ? "k:{t|lower}" : "k:{t}", "SELECT id FROM tags WHERE slug = :t"));
        assert_int_equal(trial.derivation->watches[0].fields[0].origin, folds ? FIELD_COLUMN : FIELD_FREE);
        end_trial(&trial);
    }
}

static void test_lower_of_a_parameter_ties_only_a_field_in_lower_case(void **state)
{
    (void)state;
    for (int folds = 0; folds < 2; folds++) {
        struct trial trial = {0};
        assert_true(try_query(&trial, folds ? "k:{t|lower}" : "k:{t}", "SELECT id FROM tags WHERE slug = LOWER(:t)"));
        assert_int_equal(trial.derivation->watches[0].fields[0].origin, folds ? FIELD_COLUMN : FIELD_FREE);
        end_trial(&trial);
    }
}

static void test_many_alternatives_widen(void **state)
{
    (void)state;
    struct buf query = {0};
    buf_add_text(&query, "SELECT 1 FROM posts WHERE author = :u");
    for (unsigned i = 0; i < 40; i++)
        buf_printf(&query, " AND (views = id OR views = author OR views = %u)", i);
    derives("k:{u}", buf_text(&query), "posts(id author views): u=author\n");
    buf_free(&query);
}

static void test_refusals(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"SELECT nothing FROM posts", "there is no column nothing"},
        {"SELECT 1 FROM nowhere", "no table nowhere"},
        {"SELECT 1 FROM posts WHERE id = :p", "the key has no field {p}"},
        {"SELECT 1 FROM posts JOIN users USING (boss)", "a column of USING is missing"},
        {"SELECT 1 UNION SELECT 1, 2", "different numbers of columns"},
        {"WITH Posts AS (SELECT 1) SELECT 1 FROM posts", "spell them alike"},
        {"SELECT 1 FROM endless", "view shop.endless"},
    };
    for (size_t i = 0; i < COUNT(CASES); i++) {
        struct trial trial = {0};
        assert_false(try_query(&trial, "k", CASES[i][0]));
        if (!strstr(trial.error.text, CASES[i][1]))
            fail_msg("%s: %s", CASES[i][0], trial.error.text);
        end_trial(&trial);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_joins),
        cmocka_unit_test(test_outer_joins),
        cmocka_unit_test(test_alternatives),
        cmocka_unit_test(test_subqueries),
        cmocka_unit_test(test_derived_tables),
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_applications),
        cmocka_unit_test(test_fields_take_the_types_of_what_they_are_compared_with),
        cmocka_unit_test(test_a_lookup_names_the_columns_that_it_searches_by),
        cmocka_unit_test(test_an_application_compares_text_by_its_collation),
        cmocka_unit_test(test_lower_of_a_parameter_ties_only_a_field_in_lower_case),
        cmocka_unit_test(test_many_alternatives_widen),
        cmocka_unit_test(test_refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
