# shellcheck shell=bash
# Sourced from the repository's root. A build tag adds tests to a package but removes none, so these
# functions let a script leave out the tests that `go test ./...` already runs.

# tagged_files lists the test files that need a build tag.
tagged_files() {
  grep -rlE --include='*_test.go' --exclude-dir=.cache --exclude-dir=node_modules "^//go:build $1( |\$)" .
}

# tagged_packages lists the packages that have such files.
tagged_packages() {
  tagged_files "$1" | sed 's|/[^/]*$||' | sort -u
}

# tagged_tests prints a pattern for `go test -run` that matches the tests in those files.
tagged_tests() {
  local names
  names=$(tagged_files "$1" | xargs sed -nE 's/^func ((Test|Fuzz|Example)[^(]*)\(.*/\1/p' | sort -u | paste -sd '|' -)
  if [[ -z $names ]]; then
    echo "No test has the build tag $1." >&2
    return 1
  fi
  echo "^($names)\$"
}
