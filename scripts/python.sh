# shellcheck shell=bash
# Sourced from the repository's root.

# need_python puts a virtual environment on the PATH, with ruff, mypy and the packages of a requirements file.
# It installs that into .cache/ under the given name, and again when the file changes.
need_python() {
  local environment=$PWD/.cache/$1-python requirements=$2
  if ! cmp -s "$requirements" "$environment/installed"; then
    echo "Installing $requirements into $environment" >&2
    python3 -m venv --clear "$environment"
    "$environment/bin/pip" install -q --disable-pip-version-check -r "$requirements" 'ruff==0.16.*' 'mypy==2.3.*'
    cp "$requirements" "$environment/installed"
  fi
  PATH=$environment/bin:$PATH
  export MYPY_CACHE_DIR=$environment/mypy
}
