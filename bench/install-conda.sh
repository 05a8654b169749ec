#!/usr/bin/env bash
# Installs conda-dense.txt in build/bench-peers.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly PACKAGES=bench/conda-dense.txt
readonly PREFIX=$PWD/build/bench-peers
# A copy of the list records that it is installed.
readonly RECORD=$PREFIX/installed.txt

cmp -s "$PACKAGES" "$RECORD" && exit
echo "dev: installing $PACKAGES in build/bench-peers" >&2
micromamba create --quiet --yes --prefix "$PREFIX" --override-channels --channel conda-forge \
  --file "$PACKAGES"
cp "$PACKAGES" "$RECORD"
