#!/bin/sh
# Makes a small Debian with systemd in a folder, once, and installs the working tree into its /opt/streamd.
set -eu
PATH="$PATH:/usr/sbin"
bin=$1
tree=$(realpath -m "$2")
suite=bookworm
python=3.11

if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null || ! command -v systemd-nspawn >/dev/null; then
    echo "This needs root, and on Debian: apt-get install debootstrap systemd-container" >&2
    exit 1
fi

if [ ! -e "$tree/.bootstrapped" ]; then
    # Where apt knows of no Debian mirror, debootstrap has a default.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 2>/dev/null | head -n 1)
    packages=systemd,libpam-systemd,dbus,udev,procps,python3-venv
    debootstrap --variant=minbase --include="$packages" "$suite" "$tree" ${mirror:+"$mirror"}
    touch "$tree/.bootstrapped"
fi

# The container has no network, so every wheel is fetched from outside it.
rm -f "$tree"/wheels/streamd-*.whl
"$bin/python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$tree/wheels" .
"$bin/python" -m pip download --quiet --only-binary :all: --python-version "$python" --dest "$tree/wheels" \
    "$tree"/wheels/streamd-*.whl
systemd-nspawn --quiet --directory "$tree" --private-network --register=no --keep-unit --console=pipe sh -ec '
    python3 -m venv /opt/streamd
    /opt/streamd/bin/pip uninstall --quiet --yes streamd 2>/dev/null
    /opt/streamd/bin/pip install --quiet --no-index --find-links /wheels streamd
    rm -rf /root/streamd-examples
    /opt/streamd/bin/streamd examples /root/streamd-examples' </dev/null
