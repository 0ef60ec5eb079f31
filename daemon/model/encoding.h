/* How a value is laid out in a cache. */
#pragma once

enum encoding {
    ENCODING_TEXT, /* JSON, or a template's bytes */
    ENCODING_PHP,
    ENCODING_PICKLE,
    ENCODING_HASH,    /* a tuple of names and texts */
    ENCODING_LIST,    /* a tuple */
    ENCODING_MEMBERS, /* cache operations on the members of a shared structure (member.h), which are applied as one */
};
