#!/bin/sh
# Print the path of a Python that is new enough, wherever it was installed.
# With an argument such as 3.12, only that version will do.

check='
import ensurepip, sys
version = "%d.%d" % sys.version_info[:2]
if sys.version_info < (3, 12) or sys.argv[1] not in ("", version):
    sys.exit(1)
print(sys.executable)
'
for python in ${PYTHON:-} python3.13 python3.12 python3 python3.14 python \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-9]*/bin/python \
    "$HOME"/.local/share/uv/python/cpython-3.1[2-9]*/bin/python3; do
    "$python" -c "$check" "${1:-}" 2>/dev/null && exit 0
done
echo "bayesreg needs Python ${1:-3.12 or newer}, with its venv module. Install one, or set PYTHON." >&2
exit 1
