/* The SELECT parser. Each case compares the tree, printed in prefix notation, with what the servers make of the text.
 */
#include "base/alloc.h"
#include "base/buf.h"
#include "sql/select.h"
#include "unit.h"

struct sample {
    const char *sql, *tree;
};

static void print_select(struct buf *out, const struct select *select);
static void print_expr(struct buf *out, const struct expr *expr);

static void print_list(struct buf *out, const char *label, struct expr_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        buf_printf(out, "%s ", i == 0 ? label : "");
        print_expr(out, list.items[i]);
    }
}

static void print_clause(struct buf *out, const char *label, struct expr *expr)
{
    print_list(out, label, (struct expr_list){&expr, expr != NULL});
}

static void print_names(struct buf *out, const char *label, struct name_list names)
{
    for (size_t i = 0; i < names.count; i++)
        buf_printf(out, "%s %s", i == 0 ? label : "", names.items[i]);
}

static void print_if(struct buf *out, const char *before, const char *text, const char *after)
{
    if (text)
        buf_printf(out, "%s%s%s", before, text, after);
}

static void print_window(struct buf *out, const struct window *window)
{
    print_if(out, " ", window->base, "");
    print_list(out, " partition", window->partition);
    print_list(out, " order", window->order);
}

static void print_expr(struct buf *out, const struct expr *expr)
{
    static const char *const constants[] = {"", "", "string:", "other:"};
    static const char *const marks[EXPR_OTHER + 1] = {
        [EXPR_EXISTS] = "exists", [EXPR_ROW] = "row", [EXPR_SUBQUERY] = "value", [EXPR_AGGREGATE] = "aggregate:"};
    if (expr->kind == EXPR_CONSTANT || expr->kind == EXPR_VARIABLE) {
        buf_printf(out, "%s%.*s", constants[expr->constant], SLICE_ARGS(expr->text));
        return;
    }
    bool is_leaf = expr->kind == EXPR_COLUMN || expr->kind == EXPR_STAR || expr->kind == EXPR_PARAMETER;
    buf_add_text(out, expr->kind == EXPR_PARAMETER ? ":" : is_leaf ? "" : "(");
    print_if(out, "", marks[expr->kind], "");
    print_if(out, "", expr->database, ".");
    print_if(out, "", expr->table, ".");
    print_if(out, "", expr->kind == EXPR_STAR ? "*" : expr->name, "");
    print_list(out, "", expr->operands);
    if (expr->select) {
        buf_add_char(out, ' ');
        print_select(out, expr->select);
    }
    if (expr->kind == EXPR_WINDOW) {
        buf_add_text(out, " over");
        print_window(out, expr->window);
    }
    buf_add_text(out, is_leaf ? "" : ")");
}

static void print_from(struct buf *out, const struct from *from)
{
    if (from->left) {
        buf_add_char(out, '[');
        print_from(out, from->left);
        buf_printf(out, " %s%s ", from->is_natural ? "natural " : "",
                   from->kind == FROM_LEFT_JOIN    ? "left"
                   : from->kind == FROM_RIGHT_JOIN ? "right"
                                                   : "join");
        print_from(out, from->right);
        print_clause(out, " on", from->on);
        print_names(out, " using", from->using);
        buf_add_char(out, ']');
    }
    print_if(out, "", from->database, ".");
    print_if(out, "", from->name, from->has_partitions ? " in part" : "");
    buf_add_text(out, from->is_lateral ? "lateral " : "");
    if (from->select)
        print_select(out, from->select);
    print_clause(out, "json", from->document);
    print_if(out, " as ", from->alias, "");
    print_names(out, " of", from->columns);
}

static void print_block(struct buf *out, const struct select *block)
{
    for (size_t i = 0; i < block->item_count; i++) {
        print_clause(out, "", block->items[i].expr);
        print_if(out, " as ", block->items[i].alias, "");
    }
    if (block->from) {
        buf_add_text(out, " from ");
        print_from(out, block->from);
    }
    print_clause(out, " where", block->where);
    print_list(out, block->has_rollup ? " rollup" : " group", block->group);
    print_clause(out, " having", block->having);
    for (size_t i = 0; i < block->window_count; i++) {
        print_if(out, " window ", block->windows[i]->name, "");
        print_window(out, block->windows[i]);
    }
}

static void print_select(struct buf *out, const struct select *select)
{
    static const char *const kinds[] = {"select", "union", "intersect", "except"};
    buf_add_char(out, '{');
    for (size_t i = 0; i < select->with_count; i++) {
        print_if(out, select->is_recursive ? "recursive " : "with ", select->with[i].name, "");
        print_names(out, " of", select->with[i].columns);
        print_select(out, select->with[i].select);
        buf_add_char(out, ' ');
    }
    buf_printf(out, "%s%s", kinds[select->kind], select->is_distinct ? " distinct" : "");
    for (size_t i = 0; i < select->part_count; i++) {
        buf_add_char(out, ' ');
        print_select(out, select->parts[i]);
    }
    print_block(out, select);
    print_list(out, " order", select->order);
    print_clause(out, " limit", select->limit);
    print_clause(out, " offset", select->offset);
    buf_add_char(out, '}');
}

static struct arena arena;

static const struct select *parse(const char *sql)
{
    struct error error;
    const struct select *tree = select_parse(&arena, sql, &error);
    if (!tree)
        fail_msg("%s: %s", sql, error.text);
    return tree;
}

/* Each sample's SQL goes after `sql_start`, and its tree after `tree_start`. */
static void check(const char *sql_start, const char *tree_start, const struct sample *samples)
{
    for (; samples->sql; samples++) {
        struct buf sql = {0}, expected = {0}, printed = {0};
        buf_printf(&sql, "%s%s", sql_start, samples->sql);
        buf_printf(&expected, "{%s%s}", tree_start, samples->tree);
        print_select(&printed, parse(sql.data));
        assert_string_equal(buf_text(&printed), expected.data);
        arena_free(&arena);
        buf_free(&sql);
        buf_free(&expected);
        buf_free(&printed);
    }
}

static void operators_bind_as_on_the_servers(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"a OR b XOR c AND NOT d = e", "(OR a (XOR b (AND c (NOT (= d e)))))"},
        {"a || b && c || d", "(OR a (AND b c) d)"},
        {"!a = b", "(= (NOT a) b)"},
        {"a = b = :c", "(= (= a b) :c)"},
        {"a BETWEEN b AND c AND d = :e", "(AND (BETWEEN a b c) (= d :e))"},
        {"a NOT BETWEEN b AND c = d", "(= (NOT (BETWEEN a b c)) d)"},
        {"a = b BETWEEN c AND d", "(= a (BETWEEN b c d))"},
        {"a = :b IN (1, 2)", "(= a (IN :b 1 2))"},
        {"a = :b LIKE c ESCAPE d", "(= a (LIKE :b c d))"},
        {"NOT a = :b IS NOT TRUE", "(NOT (NOT (IS TRUE (= a :b))))"},
        {"a<=>b IS NULL", "(IS NULL (<=> a b))"},
        {"a<=b, a<<b<c, a!=b, a>=-b", "(<= a b) (< (<< a b) c) (<> a b) (>= a (- b))"},
        {"a | b & c >> d - e MOD f ^ ~g", "(| a (& b (>> c (- d (% e (^ f (~ g)))))))"},
        {"a - b - c, 1--1", "(- (- a b) c) (- 1 (- 1))"},
        {"BINARY a = b COLLATE utf8mb4_bin", "(= (BINARY a) (COLLATE b))"},
        {"t.j->>'$.a' = :b, j->\"$.a\"", "(= (->> t.j string:'$.a') :b) (-> j string:\"$.a\")"},
        {"a + INTERVAL 1 DAY + INTERVAL b HOUR = :c", "(= (+ (+ a (INTERVAL 1)) (INTERVAL b)) :c)"},
        {"INTERVAL (1) DAY + a = :b, INTERVAL(a, 1) = b", "(+ (INTERVAL 1) (= a :b)) (= (INTERVAL a 1) b)"},
        {"a SOUNDS LIKE b, a MEMBER OF (b), a NOT RLIKE b", "(SOUNDS LIKE a b) (MEMBER OF a b) (NOT (REGEXP a b))"},
        {"(a, b) = ROW(:a, :b), ((a)) IN ((1), 2)", "(= (row a b) (row :a :b)) (IN a 1 2)"},
        {"@n := @n + 1, @@session.time_zone", "(:= @n (+ @n 1)) @@session.time_zone"},
        {"CASE a WHEN b THEN c ELSE d END e", "(CASE a b c d) as e"},
        {0},
    };
    check("SELECT ", "select ", samples);
}

static void literals_and_names(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"1, 1.5, .5e-3, 1e3, 0x1F, 0b1, NULL, TRUE",
         "1 other:1.5 other:.5e-3 other:1e3 other:0x1F other:0b1 NULL other:TRUE"},
        {"2fa, 0xZ, t.1e3, t.order, d.t.`a``b`, d.t.*", "2fa 0xZ t.1e3 t.order d.t.a`b d.t.*"},
        {"'it''s \\' :a', 'a' \"b\"", "string:'it''s \\' :a' other:'a' \"b\""},
        {"_utf8mb4'a', _binary 0x1, x'1F' y, DATE '2020-01-01'",
         "other:_utf8mb4'a' other:_binary 0x1 other:x'1F' as y other:DATE '2020-01-01'"},
        {"_id 'a', x 'b', date, offset, c AS \"d\"", "_id as a x as b date offset c as d"},
        {"/*+ BKA(t) */ /*!40001 SQL_NO_CACHE */ a /* b, */, c -- , d\n, e # , f", "a c e"},
        {0},
    };
    check("SELECT ", "select ", samples);
}

static void calls_keep_their_columns(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"cast(a AS DECIMAL(5, 2)), CONVERT(b, CHAR(3)), CONVERT(c USING latin1)", "(CAST a) (CONVERT b) (CONVERT c)"},
        {"EXTRACT(DAY FROM a), TIMESTAMPDIFF(DAY, a, b)", "(EXTRACT a) (TIMESTAMPDIFF a b)"},
        {"TRIM(BOTH a FROM b), TRIM(LEADING FROM a), SUBSTR(a FROM b FOR c)", "(TRIM a b) (TRIM a) (SUBSTR a b c)"},
        {"POSITION(a IN b), LEFT(a, 1), MOD(a, 2), shop.f(a)", "(POSITION a b) (LEFT a 1) (MOD a 2) (shop.f a)"},
        {"JSON_VALUE(a, b RETURNING SIGNED NULL ON EMPTY), COLUMN_CREATE(1, a AS INT, 2, b)",
         "(JSON_VALUE a b) (COLUMN_CREATE 1 a 2 b)"},
        {"CURRENT_DATE, DATE_ADD(a, INTERVAL :n DAY)", "(CURRENT_DATE) (DATE_ADD a (INTERVAL :n))"},
        {"MATCH (a, b) AGAINST (:q IN BOOLEAN MODE), match a against (:q)", "(MATCH a b :q) (MATCH a :q)"},
        {"COUNT(*), count(DISTINCT a, b)", "(aggregate:COUNT) (aggregate:COUNT a b)"},
        {"rollup_sum_switcher(distinct count(distinct a))", "(ROLLUP_SUM_SWITCHER (aggregate:COUNT a))"},
        {"GROUP_CONCAT(a ORDER BY b DESC, c SEPARATOR '' LIMIT 3)", "(aggregate:GROUP_CONCAT a b c string:'' 3)"},
        {"SUM(a) OVER (PARTITION BY b ORDER BY c ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)",
         "(SUM a over partition b order c 2)"},
        {"NTH_VALUE(a, 2) FROM FIRST OVER w FROM t WINDOW v AS (PARTITION BY b), w AS (v ORDER BY c)",
         "(NTH_VALUE a 2 over w) from t window v partition b window w v order c"},
        {"PERCENTILE_CONT(1) WITHIN GROUP (ORDER BY a) OVER (), ROWNUM()", "(PERCENTILE_CONT 1 a over) (ROWNUM over)"},
        {0},
    };
    check("SELECT ", "select ", samples);
}

static void subqueries(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"a NOT IN (SELECT b), a <> ALL (SELECT b)", "(NOT (IN a {select b})) (NOT (IN a {select b}))"},
        {"a = SOME (SELECT b), a = ALL (SELECT b)", "(IN a {select b}) (ALL a (value {select b}))"},
        {"NOT EXISTS (SELECT a), !exists(select a)", "(NOT (exists {select a})) (NOT (exists {select a}))"},
        {"(((SELECT a)) + 1)", "(+ (value {select a}) 1)"},
        {"a IN ((SELECT b), c)", "(IN a (value {select b}) c)"},
        {"a IN (((SELECT b)) UNION ALL (SELECT c))", "(IN a {union {select b} {select c}})"},
        {0},
    };
    check("SELECT ", "select ", samples);
}

static void joins_nest_as_on_the_servers(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"a, b LEFT OUTER JOIN c ON x, d", "[[a join [b left c on x]] join d]"},
        {"a JOIN b ON x RIGHT JOIN c USING (y, z)", "[[a join b on x] right c using y z]"},
        {"a CROSS JOIN b STRAIGHT_JOIN c RIGHT JOIN d ON x", "[[[a join b] join c] right d on x]"},
        {"a LEFT JOIN b JOIN c ON x ON y", "[a left [b join c on x] on y]"},
        {"a JOIN b JOIN c JOIN d ON x ON y", "[[a join b] join [c join d on x] on y]"},
        {"a JOIN (b RIGHT JOIN c ON x) JOIN d ON y", "[[a join [b right c on x]] join d on y]"},
        {"a JOIN b NATURAL LEFT JOIN c NATURAL JOIN d", "[[[a join b] natural left c] natural join d]"},
        {"((`s`.`a` `x` left join (b, c) on((x.i = b.i))))", "[s.a as x left [b join c] on (= x.i b.i)]"},
        {"a PARTITION (p0) AS x USE INDEX () FORCE KEY FOR ORDER BY (PRIMARY, i)", "a in part as x"},
        {"((SELECT 1) d (n) JOIN LATERAL (SELECT n) AS e)", "[{select 1} as d of n join lateral {select n} as e]"},
        {"a, JSON_TABLE(a.j, '$[*]' COLUMNS (n FOR ORDINALITY, NESTED PATH '$.b' COLUMNS (v DECIMAL(5, 2) PATH '$'))) "
         "t",
         "[a join json a.j as t of n v]"},
        {0},
    };
    check("SELECT * FROM ", "select * from ", samples);
}

static void clauses_and_set_operations(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {"SELECT DISTINCT a FROM t WHERE b GROUP BY c DESC, 1 WITH ROLLUP HAVING d ORDER BY e LIMIT 5, :n FOR UPDATE;",
         "select distinct a from t where b rollup c 1 having d order e limit :n offset 5"},
        {"SELECT 1 FROM DUAL LIMIT 20 OFFSET (:page - 1) * 20", "select 1 limit 20 offset (* (- :page 1) 20)"},
        {"SELECT a FROM t OFFSET 1 ROW FETCH NEXT 2 ROWS ONLY", "select a from t limit 2 offset 1"},
        {"SELECT a UNION SELECT b UNION SELECT c UNION ALL SELECT d LIMIT 1",
         "union {union distinct {select a} {select b} {select c}} {select d} limit 1"},
        {"SELECT a EXCEPT SELECT b INTERSECT ALL SELECT c",
         "except distinct {select a} {intersect {select b} {select c}}"},
        {"((SELECT a LIMIT 9)) ORDER BY b", "union {select a limit 9} order b"},
        {"WITH RECURSIVE r (n) AS (SELECT 1), s AS (TABLE t) SELECT n FROM r",
         "recursive r of n{select 1} recursive s{select * from t} select n from r"},
        {"WITH a AS (SELECT 1) (WITH b AS (SELECT 2) SELECT 3)", "with a{select 1} union {with b{select 2} select 3}"},
        {"VALUES ROW(1), ROW(:a)", "union {select 1 as column_0} {select :a as column_0}"},
        {0},
    };
    check("", "", samples);
}

static void nodes_know_their_text_and_blocks_their_aggregates(void **state)
{
    (void)state;
    const struct select *root =
        parse("SELECT (SELECT MAX(a) FROM u) FROM a JOIN (b) JOIN c ON x WHERE ( (a) + 1 = DATE( b ) /* c */ ) "
              "ORDER BY RANK() OVER ()");
    const struct select *inner = root->items[0].expr->select;
    assert_true(slice_is(root->where->text, "(a) + 1 = DATE( b )"));
    assert_true(slice_is(root->from->text, "a JOIN (b) JOIN c ON x"));
    assert_true(slice_is(root->from->left->text, "a JOIN (b)"));
    assert_true(slice_is(inner->text, "SELECT MAX(a) FROM u"));
    assert_true(inner->may_aggregate && !root->may_aggregate);
    assert_true(parse("SELECT median(a) FROM t")->may_aggregate);
    assert_false(parse("SELECT Round(a), st_x(b) FROM t WHERE distance(a, b) < 3")->may_aggregate);
    arena_free(&arena);
}

static void expect_error(const char *sql, const char *text)
{
    struct error error;
    assert_null(select_parse(&arena, sql, &error));
    arena_free(&arena);
    if (!strstr(error.text, text))
        fail_msg("%.100s: %s", sql, error.text);
}

static void an_error_says_where(void **state)
{
    (void)state;
    expect_error("SELECT a\nFROM t LEFT JOIN u WHERE b\nLIMIT 1",
                 "expected ON or USING near \"WHERE b\" on line 2 of the SELECT");
    expect_error("SELECT (a", "expected \")\" at the end of the SELECT");
    expect_error("", "expected \"SELECT\" at the end");
    expect_error("SELECT a FROM t FOR SYSTEM_TIME ALL", "unknown syntax near \"FOR SYSTEM_TIME ALL\"");
    expect_error("SELECT a FROM t WHERE b /*M! AND c = :c */", "version comment");
    expect_error("SELECT CAST(a AS CHAR(:n))", "near \":n))\"");
    expect_error("SELECT a LIKE b NOT IN (:c)", "expected brackets");
    expect_error("SELECT 1; SELECT 2", "near \"SELECT 2\"");
}

static void depth_and_size_are_bounded(void **state)
{
    (void)state;
    static const char *const shapes[][3] = {
        {"SELECT ", "(", "1"},          {"SELECT ", "NOT ", "1"},
        {"SELECT ", "- ", "1"},         {"SELECT ", "1+", "1"},
        {"SELECT ", "1 BETWEEN ", "1"}, {"SELECT ", "1+INTERVAL ", "1"},
        {"SELECT ", "1=ALL(", "1"},     {"SELECT ", "1 IN(", "1"},
        {"SELECT 1 FROM ", "(", "t"},   {"SELECT 1 FROM ", "t JOIN ", "t"},
        {"SELECT 1 FROM ", "t,", "t"},  {"", "(", "SELECT 1"},
    };
    struct buf sql = {0};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        sql.size = 0;
        for (buf_add_text(&sql, shapes[i][0]); sql.size < 20000;)
            buf_add_text(&sql, shapes[i][1]);
        buf_add_text(&sql, shapes[i][2]);
        expect_error(buf_text(&sql), "too many levels of nesting");
    }
    sql.size = 0;
    for (buf_add_text(&sql, "SELECT 0"); sql.size < 10000;)
        buf_add_text(&sql, " OR 1");
    parse(buf_text(&sql));
    while (sql.size <= SELECT_MAX_SIZE)
        buf_add_text(&sql, " OR 1");
    expect_error(buf_text(&sql), "longer than");
    buf_free(&sql);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_on_the_servers),
        cmocka_unit_test(literals_and_names),
        cmocka_unit_test(calls_keep_their_columns),
        cmocka_unit_test(subqueries),
        cmocka_unit_test(joins_nest_as_on_the_servers),
        cmocka_unit_test(clauses_and_set_operations),
        cmocka_unit_test(nodes_know_their_text_and_blocks_their_aggregates),
        cmocka_unit_test(an_error_says_where),
        cmocka_unit_test(depth_and_size_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
