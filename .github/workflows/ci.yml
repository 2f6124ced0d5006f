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
      options: --init
    timeout-minutes: 45
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: test-output
          path: test/output/
