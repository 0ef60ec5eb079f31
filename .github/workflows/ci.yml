name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      options: --init --privileged # scripts/debian13 mounts file systems
    steps:
      - name: Install what the actions need
        run: apt-get update -qq && apt-get install -qq -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install micromamba, which gets the MySQL servers
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Run every check and test
        run: .ci/run
