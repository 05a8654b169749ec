#!/usr/bin/env bash
# Installs conda-dense.txt in build/bench-peers, and lets .venv import from there.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly PACKAGES=bench/conda-dense.txt
readonly PREFIX=$PWD/build/bench-peers
python=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
modules=$PREFIX/lib/python$python/site-packages

# A copy of the list records that it is installed.
record=$PREFIX/installed-for-$python.txt
if ! cmp -s "$PACKAGES" "$record"; then
  echo "dev: installing $PACKAGES in build/bench-peers" >&2
  micromamba create --quiet --yes --prefix "$PREFIX" --override-channels --channel conda-forge \
    --file "$PACKAGES" "python=$python"
  # PyTorch opens its libraries through links in this folder, and looks there for what they need.
  ln -sf "$PREFIX"/lib/*.so* "$modules/torch/lib/"
  cp "$PACKAGES" "$record"
fi

# The folder goes last on the path, so .venv's own NumPy wins. The peers may need a newer libstdc++
# than the system's, and a process has only one, so theirs is loaded before NumPy asks for it.
runtime=$PREFIX/lib/libstdc++.so.6
cat >"$site/fibril-bench-peers.pth" <<END
$modules
import ctypes, os; os.path.exists("$runtime") and ctypes.CDLL("$runtime")
END
