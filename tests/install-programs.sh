#!/bin/sh
# Installs the system programs that the tests need where it may, and otherwise prints the command that does.
set -eu
PATH="$PATH:/usr/sbin"

if ! command -v mediamtx >/dev/null && [ ! -x .tools/bin/mediamtx ]; then
    # Debian does not package MediaMTX.
    create="micromamba create --quiet --yes --prefix $PWD/.tools --channel conda-forge mediamtx"
    if command -v micromamba >/dev/null; then
        $create
    else
        echo "The MediaMTX tests need mediamtx on the PATH. With micromamba: $create" >&2
    fi
fi

missing=""
# Each entry is program:package, or program:package,package.
for entry in chromium:chromium ffmpeg:ffmpeg nginx:nginx nft:nftables ip:iproute2 openssl:openssl curl:curl mosquitto:mosquitto \
    firefox-esr:firefox-esr mpv:mpv vlc:vlc-bin,vlc-plugin-base inspircd:inspircd \
    prometheus:prometheus amtool:prometheus-alertmanager systemd-analyze:systemd; do
    command -v "${entry%:*}" >/dev/null || missing="$missing $(echo "${entry#*:}" | tr , " ")"
done
# Captions in other scripts. Each entry is a character:package.
for entry in 732b:fonts-droid-fallback 915:fonts-lohit-deva 1f98a:fonts-noto-color-emoji d55c:fonts-nanum; do
    fc-list ":charset=${entry%:*}" 2>/dev/null | grep -q . || missing="$missing ${entry#*:}"
done
[ -n "$missing" ] || exit 0

install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends$missing"
if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    sh -c "$install" >/dev/null
elif command -v apt-get >/dev/null && sudo -n true 2>/dev/null; then
    sudo sh -c "$install" >/dev/null
else
    echo "The tests need:$missing. On Debian, run this and try again:" >&2
    echo "  sudo sh -c '$install'" >&2
    exit 1
fi
