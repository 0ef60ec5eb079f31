"""The manual's own examples run as printed, and its links lead somewhere."""
import pathlib
import re

import pytest

from harness.guides import BLOCK
from harness.ports import address
from marks import on_mariadb, with_memcached

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])

SCHEMA = """
    CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20), email VARCHAR(40) UNIQUE);
    CREATE TABLE posts (id INT PRIMARY KEY, author_id INT, title VARCHAR(20), state VARCHAR(10), deleted_at DATE,
                        views INT);
    CREATE TABLE stock (shop INT, item INT, count INT, PRIMARY KEY (shop, item));
    INSERT INTO users VALUES (1, 'Ann', 'Ann@example.org')"""
WRITES = """
    INSERT INTO posts VALUES (7, 1, 'Hi', 'live', NULL, 0), (8, 2, 'Oops', 'gone', '2024-02-29', 0);
    INSERT INTO stock VALUES (2, 3, 40)"""


def config_block(page, number):
    return [text for language, text in BLOCK.findall((ROOT / page).read_text()) if not language][number]


def start_with(site, text):
    """Only the places change."""
    daemon = site.configure()
    text = text.replace('"127.0.0.1";', f'"127.0.0.1"; port = {site.db.port};')
    text = text.replace("127.0.0.1:11211", address(site.memcached.port))
    text = text.replace("stoker.state", str(daemon.state_dir))
    daemon.config_path.write_text(f'{text}admin = "{address(daemon.admin_port)}";\n')
    daemon.start()


def start_rules(site, rules):
    start_with(site, re.sub(r"rules = .*", lambda _: f"rules = (\n{rules});\n", config_block("README.md", 0),
                            flags=re.S))


@on_mariadb
@with_memcached
def test_the_readme_config_keeps_its_three_keys(site):
    site.sql(SCHEMA)
    start_with(site, config_block("README.md", 0))
    site.cache.set("post_html:7", "old")
    site.sql(WRITES)
    site.expect_settled({"post_html:7": None, "user:1": '{"id":1,"name":"Ann"}', "feed:1": '[{"id":7,"title":"Hi"}]'})


@on_mariadb
@with_memcached
@pytest.mark.parametrize("page, number, expected", [
    ("rules", 0, {"post:7": None, "front_page": None, "stock:2:3": "40"}),
    ("rules", 1, {"post:7": '{"id":7,"author_id":1,"title":"Hi","state":"live","deleted_at":null,"views":0}'}),
    ("queries", 0, {"feed:1": '[{"id":7,"title":"Hi"}]', "post:7": '{"title":"Hi","name":"Ann"}'}),
    ("queries", 1, {"post_html:7": None}),
    ("queries", 2, {"month:2024-02-01": "1"}),
])
def test_the_rules_of_a_page_work(site, page, number, expected):
    site.sql(SCHEMA)
    start_rules(site, config_block(f"docs/{page}.md", number))
    for key in expected:
        site.cache.set(key, "old")
    site.sql(WRITES)
    site.expect_settled(expected)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"]\((?!https?:)([^)]+)\)", prose(page))]
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(f"{page.name}: {link}")
    assert links and not broken
