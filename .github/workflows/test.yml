name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # For GraalVM.
      - uses: mamba-org/setup-micromamba@v2
      - name: Let an ordinary user profile its own programs, and make namespaces
        run: sudo sysctl kernel.perf_event_paranoid=2 kernel.apparmor_restrict_unprivileged_userns=0
      - run: rustup component add clippy rustfmt && rustup target add aarch64-unknown-linux-gnu
      # As root, which can test as `nobody` too, and can grant capabilities to a file.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" scripts/test
