"""Debian's WordPress, unmodified, with a small theme and a small drop-in of ours. docs/testing.md has the variables."""
import base64
import functools
import json
import os
import pathlib
import shutil
import urllib.parse

from . import config
from .commands import run_in
from .database import PASSWORD
from .examples import WebServer
from .flavors import CACHE_DIR
from .ports import address, http_request
from .process import run

FILES = pathlib.Path(__file__).with_name("wordpress_files")
WORDPRESS = pathlib.Path(os.getenv("STOKER_TEST_WORDPRESS") or CACHE_DIR / "wordpress/usr/share/wordpress")
WOOCOMMERCE = os.getenv("STOKER_TEST_WOOCOMMERCE")


def start_from_preset(site, *options, fill_window="100ms", **settings):
    """The two commands: init, and then run. Returns what init says of each install."""
    daemon = site.new_daemon()
    result = run_in(site.directory, "init", "--port", site.db.port, f"--{site.cache_kind}", address(site.cache.port),
                    "--admin", address(daemon.admin_port), "--json", *options)
    assert result.returncode == 0, result.stdout + result.stderr
    daemon.config_path = site.directory / "stoker.conf"
    text = daemon.config_path.read_text().replace('fill_window = "2s"', f'fill_window = "{fill_window}"')
    daemon.config_path.write_text(text + config.render(settings))
    daemon.start()
    site.wait_settled()
    return json.loads(result.stdout)["installs"]


class WordPress:
    """A new site in the database `shop`, on the site's cache."""

    def __init__(self, site, table_prefix="wp_", salt="", redis_db=0, multisite=False):
        self.site = site
        self.directory = site.directory / "wordpress"
        self.environment = {
            "DATABASE": address(site.db.port), "SITE_PASSWORD": PASSWORD, "TABLE_PREFIX": table_prefix, "SALT": salt,
            "CACHE": site.cache_kind, "CACHE_PORT": str(site.cache.port), "REDIS_DB": str(redis_db)}
        site.create_user("site", ["ALL"])
        self._lay_out()
        self._install(multisite)
        drop_in = os.getenv(f"STOKER_TEST_{site.cache_kind.upper()}_DROP_IN") or FILES / "object-cache.php"
        shutil.copy(drop_in, self.directory / "wp-content/object-cache.php")
        self.web = site.new_server(WebServer(lambda listen: ["php", "-S", listen, "-t", self.directory],
                                             self.environment))

    def _lay_out(self):
        """WordPress looks for wp-config.php beside its own files, so the few at the top are copied."""
        shutil.copytree(FILES / "theme", self.directory / "wp-content/themes/theme")
        (self.directory / "wp-content/plugins").mkdir()
        for path in WORDPRESS.glob("*.php"):
            shutil.copy(path, self.directory)
        shutil.copy(FILES / "wp-config.php", self.directory)
        for name in "wp-admin", "wp-includes":
            (self.directory / name).symlink_to(WORDPRESS / name)

    def _install(self, multisite):
        network = """foreach ($wpdb->tables('ms_global') as $name => $table) $wpdb->$name = $table;
                     install_network();
                     populate_network(1, 'wordpress.test', 'admin@wordpress.test', 'The network');"""
        self.php(f"""require ABSPATH . 'wp-admin/includes/upgrade.php';
                     wp_install('The site', 'admin', 'admin@wordpress.test', true, '', 'secret');
                     {network if multisite else ""}""", before="define('WP_INSTALLING', true);")
        if multisite:
            (self.directory / "multisite").touch()

    def php(self, code, blog="/", before=""):
        """Runs code inside WordPress, and returns what it prints."""
        return run(["php", "-r", f"{before} $_SERVER['REQUEST_URI'] = '{blog}'; require 'wp-load.php'; {code}"],
                   cwd=self.directory, env={**os.environ, **self.environment})

    def seed(self, count, blog="/"):
        self.php(f"$count = {count}; require '{FILES}/seed.php';", blog)

    def add_woocommerce(self):
        (self.directory / "wp-content/plugins/woocommerce").symlink_to(WOOCOMMERCE)
        self.php("require_once ABSPATH . 'wp-admin/includes/plugin.php';"
                 "activate_plugin('woocommerce/woocommerce.php');")

    def request(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): text for name, text in headers.items()}
        response, text = http_request(self.web.port, method, path, body, headers)
        assert response.status < 500, text + self.web.log.read_text()[-3000:]
        return response, text

    def page(self, path, **headers):
        response, text = self.request("GET", path, **headers)
        return f"{response.status}\n{text}"

    def uncached_page(self, path):
        return self.page(path, X_Uncached="1")

    def post_form(self, path, **fields):
        response, text = self.request("POST", path, urllib.parse.urlencode(fields),
                                      Content_Type="application/x-www-form-urlencoded")
        assert response.status == 302, text
        return response

    def log_in(self):
        """Returns the cookies."""
        response = self.post_form("/wp-login.php", log="admin", pwd="secret")
        return "; ".join(cookie.partition(";")[0] for cookie in response.headers.get_all("Set-Cookie"))

    @functools.cached_property
    def _authorization(self):
        password = self.php("echo WP_Application_Passwords::create_new_application_password(1, ['name' => 'a'])[0];")
        return "Basic " + base64.b64encode(f"admin:{password}".encode()).decode()

    def edit(self, post, title):
        """WordPress's own write, through its REST API."""
        response, text = self.request("POST", f"/?rest_route=/wp/v2/posts/{post}", json.dumps({"title": title}),
                                      Content_Type="application/json", Authorization=self._authorization)
        assert response.status == 200, text
