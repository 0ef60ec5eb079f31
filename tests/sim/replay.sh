#!/bin/sh
# replay.sh SIM: a seed gives the same trace whether it runs alone, or after other seeds in another process.
set -eu
together=$("$1" --seeds 1..40 --trace)
alone=$(for seed in $(seq 40); do "$1" --seed "$seed" --trace; done)
[ "$(echo "$together" | grep -c ': passed$')" = 40 ]
[ "$together" = "$alone" ]
