"""The meta flags that are newer than Debian's memcached. The expected replies are those of memcached 1.6.45."""
from store.serving import serve
from store.wire import Connection

CONVERSATION = [
    # E chooses the cas of an item that the request changes.
    ("mg a N100 E5 c", "HD c5 W"), ("mg a N100 E6 c", "HD c5 Z"), ("ms a 1 C5 E7 c|1", "HD c7"),
    ("ms a 1 C5 E8 c|2", "EX c0"), ("ma a E9 c v", "VA 1 c9|2"), ("md a I E10|mg a c", "HD|HD c10 X W"),
    ("ma n N0 J4 E11 c v", "VA 1 c11|4"), ("ms n 1 MA E12 c|0", "HD c12"), ("ms n 1 E0|x|ms n 1 C0|y", "HD|EX"),
    ("mg a Ex", "CLIENT_ERROR bad token in command line format"),
    # With C, mg sends the value only if the client lacks it.
    ("ms b 2 E20 F3|hi|mg b v C20 s", "HD|HD s2"), ("mg b v C19", "VA 2|hi"),
    # ms: s is the stored size, and N lets an append or a prepend create the item.
    ("ms b 3 MA s|!!!", "HD s5"), ("ms b 1 ME s|x", "NS s1"), ("ms c 1 MA|x", "NS"), ("ms c 1 MR N0|x", "NS"),
    ("ms c 1 MA N0 T-1 F4 s|x|mg c v f t", "HD s1|VA 1 f4 t-1|x"), ("ms c 1 MP N-1 s|y|mg c v", "HD s2|VA 2|yx"),
    ("ms d 1 MP N-1|x|mg d", "HD|EN"),
    # md x keeps the item without its value.
    ("ms b 2 E21 F3 T100|hi|md b x|mg b v c f t", "HD|HD|VA 0 c21 f0 t-1|"), ("md b x C1", "EX"), ("md d x", "NF"),
    ("ms b 2|hi|md b x I E22 F6 q|mg b s c f", "HD|HD s0 c22 f6 X W"),
    ("ma quiet N0 q|mg quiet v", "VA 1|0"),
]


def lines(text):
    return (text + "|").replace("|", "\r\n").encode()


def test_the_newer_flags(site_without_database):
    with Connection(serve(site_without_database)) as store:
        for request, reply in CONVERSATION:
            assert store.ask(lines(request)) == lines(reply), request


def test_mgdump_lists_keys_as_requests(site_without_database):
    with Connection(serve(site_without_database)) as store:
        store.ask(lines("ms a 1|x|ms YSBi 1 b|x"))
        *keys, end = store.ask(lines("lru_crawler mgdump hash")).splitlines()
    assert (sorted(keys), end) == ([b"mg YSBi b", b"mg a"], b"EN")
