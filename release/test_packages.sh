#!/usr/bin/env bash
# Installs the wheel and unpacks the archive outside the checkout, and runs tests/packages on them.
# Usage: test_packages.sh WHEEL ARCHIVE [PYTEST ARGS...]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With the machine's own Python and compiler, the tests can do without the build environment, and do not see it.
python=python3
wrapper=()
if ! { command -v c++ && python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'; } &>/dev/null; then
  python=$root/build/tools/python/bin/python
  export CXX=$root/build/env/bin/x86_64-conda-linux-gnu-g++
elif unshare --map-root-user --mount mount -t tmpfs none "$root/build" &>/dev/null; then
  # shellcheck disable=SC2016
  wrapper=(unshare --map-root-user --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$root/build")
fi
((${#wrapper[@]})) || echo "The build environment cannot be hidden here; the tests still check that nothing loads from it."

"$python" -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$1[ray]" cmake ninja onnxruntime pytest \
  onnxruntime-qnn==2.7.0 pillow==13.0.0 sentencepiece==0.2.3 soundfile==0.14.0 soxr==1.2.0 tokenizers==0.23.3 transformers==5.27.1
# transformers needs the older tokenizers, so the one that writes version 2.0 of tokenizer.json lies apart.
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$work/venv/tokenizers1" tokenizers==1.0.1
mkdir "$work/archive"
tar -xf "$2" -C "$work/archive" --strip-components 1
cd "$work"
PATH=$work/venv/bin:$PATH ARCHIVE=$work/archive PYTHONDONTWRITEBYTECODE=1 ORT_DISABLE_TELEMETRY=1 \
  "${wrapper[@]}" pytest -q --tb=short -p no:cacheprovider "$root/tests/packages" "${@:3}"
