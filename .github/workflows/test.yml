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
      - run: rustup component add clippy rustfmt && rustup target add aarch64-unknown-linux-gnu aarch64-apple-darwin
      # As root, which can test as `nobody` too, and can grant capabilities to a file.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" scripts/test
  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked
      - name: Time a script, compare it with itself, count its calls and read a capture
        run: |
          fermiscope="$PWD/target/debug/fermiscope"
          mkdir "$RUNNER_TEMP/project"
          cp src/runtimes/node/smoke.cjs src/runtimes/python/smoke.py "$RUNNER_TEMP/project"
          cd "$RUNNER_TEMP/project"
          "$fermiscope" baseline --name smoke --seconds 0.4 -- node smoke.cjs time
          "$fermiscope" compare smoke --speedup 1
          "$fermiscope" cpu-sampler --seconds 0.4 --hot hot -- node smoke.cjs time
          "$fermiscope" execution-counts --calls square=1000 -- node smoke.cjs calls
          "$fermiscope" execution-counts --calls square=1000 -- python3 smoke.py calls
          "$fermiscope" perf-analyzer --hot hot --file tool-outputs/runs/*/CPU.*
