name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # A fixed distribution, because the verdicts of clang-format and clang-tidy vary by version.
    container:
      image: debian:12
      # .ci/fresh-root makes namespaces and mounts of its own.
      options: --init --privileged
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          # The update test builds an earlier commit.
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      # It fetches PostgreSQL 18 and a newer nng.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: test-output
          path: test/output/
