/* Refuses a new or changed rule whose caches hold foreign keys (reads/key_survey.h), unless it has `claim_keys`. */
#pragma once

#include "check/inspection.h"

/* Adds to `inspection->unsurveyed` the routes whose server is down, or takes too long to list. */
void claims_check(const struct inspection *inspection);
