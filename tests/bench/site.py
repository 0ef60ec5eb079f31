"""A read-heavy site of joined pages, served by straight SQL, by cache-aside with a TTL, and by read-through."""
import contextlib
import itertools
import random
import resource
import socket
import statistics
import subprocess
import tempfile
import time

from harness.config import embedded_cache
from harness.database import SCHEMA
from harness.ports import HOST

from .blog import PAGES, Blog, popular_pages
from .measuring import build, cost_so_far
from .staleness import Read, print_columns, stale_ages

WORKERS = 8
READ_RATES = {10: 8000, 40: 4000}  # by the comments on a page; straight SQL can just keep up with these
READS_PER_WRITE = 500
TTL = 60
HERD = 1000


class Worker:
    """A process that fetches pages by a timetable of (time, page)."""

    def __init__(self, blog, way, cache_port, timetable, ttl=TTL):
        self.pages = [page for _, page in timetable]
        self.output = tempfile.TemporaryFile("w+")
        with tempfile.TemporaryFile("w+") as lines:
            lines.writelines(f"{due} {page}\n" for due, page in timetable)
            lines.seek(0)
            site, query = blog.site, blog.query.replace(":id", "?")
            command = site.directory / "site_load", way, site.db.port, cache_port, ttl, query
            self.process = subprocess.Popen(list(map(str, command)), stdin=lines, stdout=self.output)

    def results(self):
        """For each page: its number, when the fetch began, its seconds, whether it was a hit, and the stamp."""
        assert self.process.wait() == 0
        with self.output:
            self.output.seek(0)
            return [(page, *map(float, line.split())) for page, line in zip(self.pages, self.output, strict=True)]


def _at_once(pages):
    return [(0, page) for page in pages]


def _timetable(blog, seed, start, seconds):
    generator, rate = random.Random(seed), READ_RATES[blog.shown] / WORKERS
    pages = popular_pages(generator, round(rate * seconds))
    return [(start + due, page) for due, page in zip(itertools.accumulate(generator.expovariate(rate) for _ in pages),
                                                     pages)]


def _executions(site):
    """Of prepared statements, by all clients."""
    return int(site.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1])


def _cpu_seconds(processes):
    return [cost_so_far(process, 0).cpu_seconds for process in processes]


def _write_until_done(blog, workers, start):
    for due in itertools.count(start, READS_PER_WRITE / READ_RATES[blog.shown]):
        time.sleep(max(0, due - time.monotonic()))
        if all(worker.process.poll() is not None for worker in workers):
            return
        blog.write()


def _serve(site, blog, way, seconds, cache_port=0, cache_process=None):
    """The cache has every page at the start. The servers' CPU counts until stoker's second passes are over."""
    if cache_process:
        Worker(blog, way, cache_port, _at_once(range(PAGES)), -TTL).results()
    start = time.monotonic() + 0.5 + seconds / 20  # by when the workers have their timetables and connections
    workers = [Worker(blog, way, cache_port, _timetable(blog, seed, start, seconds)) for seed in range(WORKERS)]
    servers = [site.db.process, *filter(None, [cache_process])]
    time.sleep(max(0, start - 0.01 - time.monotonic()))
    cpu_before, executions = _cpu_seconds(servers), _executions(site)
    _write_until_done(blog, workers, start)
    took = time.monotonic() - start
    if way == "through":
        site.daemon.poll = 0.2  # as each look costs both servers some CPU
        site.wait_settled()
    cpu = [after - before for after, before in zip(_cpu_seconds(servers), cpu_before)]
    reads = [Read(page, began, blog.version(page, stamp), hit)
             for worker in workers for page, began, _, hit, stamp in worker.results()]
    ages = stale_ages(reads, blog.writes)
    assert way != "sql" or not ages, "the judge takes a SELECT's result for stale"
    return len(reads) / sum(cpu), {
        "pages a second": f"{len(reads) / took:,.0f}",
        "pages a CPU second, of all servers": f"{len(reads) / sum(cpu):,.0f}",
        "  CPU us a page, in the database": f"{cpu[0] / len(reads) * 1e6:.1f}",
        "  in the cache": f"{sum(cpu[1:]) / len(reads) * 1e6:.1f}",
        "pages that the cache gave": f"{statistics.fmean(read.hit for read in reads):.2%}",
        "prepared statements run": f"{_executions(site) - executions:,}",
        "stale reads": f"{len(ages) / len(reads):.3%}",
        "  greatest age, ms": f"{max(ages) * 1000:,.2f}" if ages else "-"}


def _start(site, blog, **settings):
    rule = {"key": "page:{id}", "action": "set", "database": SCHEMA, "read_through": True, "query": blog.query}
    return site.start(rule, caches=[embedded_cache(site.cache.port, memory="256MB")], fill_window=None, **settings)


def _reads_for_a_herd(site, page):
    """The requests are sent while the daemon is frozen, so that all of them arrive before it can have the page."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection((HOST, site.cache.port))) for _ in range(HERD)]
        before = _executions(site)
        with site.daemon.frozen():
            for client in clients:
                client.sendall(b"get page:%d\r\n" % page)
        assert all(client.recv(5, socket.MSG_WAITALL) == b"VALUE" for client in clients)
        return _executions(site) - before


def _single_fetches(site, blog, count):
    """Median seconds of a cold miss, a hit and a SELECT. They take turns in batches, so a busy moment favours none."""
    seconds = {"miss": [], "hit": [], "sql": []}
    for start, kind in itertools.product(range(0, count, 250), seconds):
        pages = _at_once(range(start, min(start + 250, count)))
        results = Worker(blog, "sql" if kind == "sql" else "through", site.cache.port, pages).results()
        assert kind == "sql" or all(hit for *_, hit, _ in results), "a miss was not read through"
        seconds[kind] += [took for _, _, took, _, _ in results]
    return map(statistics.median, seconds.values())


def _compare(site, shown, scaled):
    seconds = scaled(10_000) / 1000
    print(f"\nA site of {PAGES:,} joined pages with {shown} comments each; one run of {seconds:g} s, "
          f"at {READ_RATES[shown]:,} Zipf-distributed reads a second", flush=True)
    blog = Blog(site, shown)
    straight = _serve(site, blog, "sql", seconds)
    memcached = site.new_memcached(256)
    aside = _serve(site, blog, "aside", seconds, memcached.port, memcached.process)
    daemon = _start(site, blog, audit_interval=None)
    through = _serve(site, blog, "through", seconds, site.cache.port, daemon.process)
    daemon.stop()
    print_columns({"straight SQL": straight[1], f"TTL of {TTL} s": aside[1], "read-through": through[1]})
    print(f"  pages a CPU second, read-through / straight SQL: {through[0] / straight[0]:.1f}")
    _start(site, blog)  # empty, and without the audit's reads
    miss, hit, select = _single_fetches(site, blog, min(scaled(5000), PAGES - 1))
    print(f"  a cold miss / its SELECT: {miss * 1e6:.0f} us / {select * 1e6:.0f} us = {miss / select:.2f}")
    print(f"  a hit takes {hit * 1e6:.0f} us, so the least that a miss could cost is {(hit + select) / select:.2f}")
    print(f"  reads for {HERD:,} clients that miss one key: {_reads_for_a_herd(site, PAGES - 1)}")
    site.daemon.stop()


def site(site, scaled, _runs):
    build(site, "site_load", "libmariadb")
    for shown in READ_RATES:
        _compare(site, shown, scaled)
