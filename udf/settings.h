/* The administrator's settings: from mysqld's environment, or else from lines of NAME=value in a file. */
#pragma once

#include <stdbool.h>

#define SETTINGS_FILE "/etc/stoker/udf.conf"

struct settings {
    char *servers;   /* STOKER_UDF_SERVERS */
    char *behaviors; /* STOKER_UDF_BEHAVIORS, or NULL */
};

/* Fails, with a failure noted, if the file is there but cannot be used. Free the settings even then. */
bool settings_load(struct settings *settings);
void settings_free(struct settings *settings);
