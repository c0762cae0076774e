#!/bin/sh
# Print the path of a Python that is new enough, wherever it was installed.

for python in ${PYTHON:-} python3.13 python3.12 python3 python3.14 python \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-9]*/bin/python \
    "$HOME"/.local/share/uv/python/cpython-3.1[2-9]*/bin/python3; do
    "$python" -c 'import sys, ensurepip; sys.version_info < (3, 12) and sys.exit(1); print(sys.executable)' \
        2>/dev/null && exit 0
done
echo "bayesreg needs Python 3.12 or newer, with its venv module. Install one, or set PYTHON." >&2
exit 1
