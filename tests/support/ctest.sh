#!/bin/sh
# ctest.sh NEEDS PROGRAM [ARGUMENTS]: runs a program for CTest, or exits with 77 if this machine lacks what it needs.
# NEEDS is a list of gpu, display and endless, with commas. An endless program passes if it is still running after 5 s.
set -eu
needs=$1
shift
XDG_RUNTIME_DIR=$(mktemp -d)
export XDG_RUNTIME_DIR
server=
trap 'rm -r "$XDG_RUNTIME_DIR"; [ -z "$server" ] || kill "$server"' EXIT

case $needs in *gpu*)
    nvidia-smi -L >/dev/null 2>&1 || exit 77
    export TP_TEST_DEVICE=cuda
esac
case $needs in *display*)
    command -v Xvfb >/dev/null || exit 77
    mkfifo "$XDG_RUNTIME_DIR/display"
    Xvfb -displayfd 1 -screen 0 1920x1080x24 -nolisten tcp -noreset >"$XDG_RUNTIME_DIR/display" 2>/dev/null &
    server=$!
    read -r number <"$XDG_RUNTIME_DIR/display"
    export DISPLAY=":$number"
    unset WAYLAND_DISPLAY
esac
case $needs in
*endless*) timeout 5 "$@" && false || [ $? = 124 ] ;;
*) "$@" ;;
esac
