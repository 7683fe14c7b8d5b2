#!/bin/sh
# Runs the types and every tier of tests, in an order that fits two cores.
set -u
bin=$1
# Each of hundreds of processes would otherwise start BLAS threads and read the public root certificates, all unused.
isolated="env OPENBLAS_NUM_THREADS=1 SSL_CERT_FILE=/dev/null sh tests/isolated.sh $bin/pytest --maxschedchunk 1"
gate="not (long or omni or sglang or systemd or install)"
failed=0

# Nothing here runs in real time, so it may fill both cores. Building the package fetches hls.js, outside the namespace.
{ "$bin/mypy" && "$bin/pytest" --quiet -m install tests/system/test_install.py; } &
types_and_install=$!
$isolated --numprocesses 2 --timeout 900 -m "$gate and (slow or not system)" || failed=1
wait "$types_and_install" || failed=1

# These mostly wait for the clock.
$isolated --numprocesses 6 -m "$gate and not (slow or browser)" tests/system || failed=1
# Starved of CPU, a browser stalls through no fault of the stream.
$isolated --numprocesses 2 -m "$gate and browser" tests/system || failed=1
exit "$failed"
