"""A database server with the plugin, which lies beside $STOKER_BIN."""
import os
import pathlib
import re

from . import existing
from .daemon import binary
from .database import SQL_DIR
from .ports import address

FUNCTIONS = re.findall(r"^CREATE FUNCTION (\w+)", (SQL_DIR / "udf_install.sql").read_text(), re.M)


def plugin():
    path = pathlib.Path(binary()).resolve().with_name("stoker_udf.so")
    if os.getenv(existing.DATABASE) and not path.exists():  # as in the daemon's image
        existing.skip("the plugin beside $STOKER_BIN")
    return path


def use_database(site, cache_ports, *options, **environment):
    """A variable of None is left unset."""
    environment = {"STOKER_UDF_SERVERS": ",".join(map(address, cache_ports)), **environment}
    site.use_own_database(f"--plugin-dir={plugin().parent}", *options,
                          environment={name: value for name, value in environment.items() if value is not None})
    site.db.run_script("udf_install.sql")


def restart(site):
    site.db.stop()
    site.db.start()
    site.use(site.db)
