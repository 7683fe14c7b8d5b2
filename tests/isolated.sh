#!/bin/sh
# Runs a command in a network namespace that has only loopback, so that ICE cannot reach any other host.
# It gets its own mounts too, for the test that fills a disk.
PATH="$PATH:/usr/sbin"
export STREAMD_ISOLATED=1 PYTHONHASHSEED=0
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec unshare --net --mount ${as_root:-} sh -c 'ip link set lo up && exec "$@"' sh "$@"
