# shellcheck shell=bash
# Sourced by the other scripts: goes to the project's root and installs what is missing.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
CACHE="$PWD/.cache"
TARGET="${CARGO_TARGET_DIR:-$PWD/target}"
AARCH64=aarch64-unknown-linux-gnu
MACOS=aarch64-apple-darwin

perf_packages() {
    if grep -qi '^ID=ubuntu' /etc/os-release; then
        echo linux-tools-generic
        if apt-cache show "linux-tools-$(uname -r)" >/dev/null 2>&1; then echo "linux-tools-$(uname -r)"; fi
    else
        echo linux-perf
    fi
}

is_present() {
    case "$1" in
    # Ubuntu's perf is a script that is there even when the real one is not.
    perf) perf --version ;;
    venv) python3 -c 'import ensurepip, venv' ;;
    benchmark) test -f /usr/include/benchmark/benchmark.h ;;
    jemalloc) compgen -G '/usr/lib*/*/libjemalloc.so.2' || compgen -G '/usr/lib*/libjemalloc.so.2' ;;
    clang-sanitizers) echo 'int main() {}' | clang -fsanitize=address -xc - -o /dev/null ;;
    clang-openmp) echo 'int main() {}' | clang -fopenmp -xc - -o /dev/null ;;
    postgresql) compgen -G '/usr/lib/postgresql/*/bin/postgres' ;;
    mariadb-server-core) test -x /usr/sbin/mariadbd ;;
    time) test -x /usr/bin/time ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

# need PROGRAM...: installs the Debian or Ubuntu packages of those that are missing.
need() {
    local program packages=() as_root=() options=()
    for program in "$@"; do
        is_present "$program" && continue
        case "$program" in
        perf) mapfile -t -O "${#packages[@]}" packages < <(perf_packages) ;;
        cc | c++) packages+=(build-essential) ;;
        objcopy | gprof) packages+=(binutils) ;;
        google-pprof) packages+=(google-perftools) ;;
        go) packages+=(golang-go) ;;
        javac) packages+=(default-jdk-headless) ;;
        benchmark) packages+=(libbenchmark-dev) ;;
        jemalloc) packages+=(libjemalloc2) ;;
        clang-sanitizers) packages+=(libclang-rt-dev) ;;
        musl-gcc) packages+=(musl-tools) ;;
        debuginfod-find) packages+=(debuginfod) ;;
        ab) packages+=(apache2-utils) ;;
        redis-benchmark) packages+=(redis-tools) ;;
        xz) packages+=(xz-utils) ;;
        clang-openmp) packages+=(libomp-dev) ;;
        qemu-aarch64) packages+=(qemu-user) ;;
        aarch64-linux-gnu-gcc) packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross) ;;
        venv) packages+=(python3-venv) ;;
        # What it recommends is half a desktop.
        chromium) packages+=(chromium chromium-sandbox fonts-dejavu-core) options=(--no-install-recommends) ;;
        *) packages+=("$program") ;;
        esac
    done
    ((${#packages[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Please install: ${packages[*]}" >&2
        return 1
    fi
    ((EUID == 0)) || as_root=(sudo)
    if ((EUID != 0)) && [[ "${CI:-}" != true ]]; then
        local answer=
        read -r -p "Install ${packages[*]} with sudo apt-get? [y/N] " answer || true
        if [[ "$answer" != [yY]* ]]; then
            echo "Not installed. To do it yourself: sudo apt-get install ${packages[*]}" >&2
            return 1
        fi
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${options[@]}" "${packages[@]}" >&2
}

# Puts the Python tools of scripts/requirements.txt on PATH, in an environment of the project's own.
# With an argument NAME, those of scripts/requirements-NAME.txt.
# shellcheck disable=SC2120
need_python_tools() {
    local list="scripts/requirements${1:+-$1}.txt" folder="$CACHE/venv${1:+-$1}"
    need venv
    if ! cmp -s "$list" "$folder/requirements.txt"; then
        python3 -m venv "$folder"
        "$folder/bin/pip" install --quiet -r "$list"
        cp "$list" "$folder/requirements.txt"
    fi
    PATH="$folder/bin:$PATH"
}

# Installs GraalVM (1 GB) where micromamba can. Elsewhere its tests are skipped.
need_graal() {
    [[ ! -x "$CACHE/graal/lib/jvm/bin/lli" && "$(uname -sm)" == "Linux x86_64" ]] || return 0
    is_present micromamba || return 0
    micromamba create --yes --quiet --prefix "$CACHE/graal" --channel conda-forge graalpy=23.0.0 >&2
}

# Installs other versions of Python, Node, Java and Go where micromamba can. Elsewhere their tests are skipped.
need_runtimes() {
    [[ "$(uname -sm)" == "Linux x86_64" ]] && is_present micromamba || return 0
    local version create=(micromamba create --yes --quiet --channel conda-forge --prefix)
    [[ -x "$CACHE/newest/bin/java" ]] || "${create[@]}" "$CACHE/newest" nodejs go-nocgo openjdk=21 >&2
    [[ -x "$CACHE/more/bin/java" ]] || "${create[@]}" "$CACHE/more" bun deno openjdk=25 >&2
    [[ -x "$CACHE/python3.14t/bin/python" ]] || "${create[@]}" "$CACHE/python3.14t" python-freethreading=3.14 >&2
    for version in 3.9 3.10 3.12 3.13 3.14 3.15; do
        [[ -x "$CACHE/python$version/bin/python" ]] || "${create[@]}" "$CACHE/python$version" "python=$version" >&2
    done
}

# has_target COMPILER TARGET
has_target() {
    [[ -d "$("$1" --print target-libdir --target "$2" 2>/dev/null)" ]]
}

# Installs a Rust compiler that has the libraries of AArch64 and macOS where micromamba can, unless the usual one has them.
need_rust_for_other_systems() {
    if has_target rustc "$AARCH64" && has_target rustc "$MACOS"; then return; fi
    if has_target "$CACHE/rust/bin/rustc" "$MACOS"; then return; fi
    [[ "$(uname -sm)" == "Linux x86_64" ]] && is_present micromamba || return 0
    micromamba create --yes --quiet --channel conda-forge --no-deps --prefix "$CACHE/rust" \
        {rust,rust-std-x86_64-unknown-linux-gnu,"rust-std-$AARCH64","rust-std-$MACOS"}=1.94.0 >&2
}

# check_as TARGET ARGUMENT...: a type check for another system.
check_as() {
    local compiler=rustc
    [[ ! -x "$CACHE/rust/bin/rustc" ]] || compiler="$CACHE/rust/bin/rustc"
    if ! has_target "$compiler" "$1"; then
        echo "skipped: a type check needs 'rustup target add $1'" >&2
        [[ "${CI:-}" != true ]]
        return
    fi
    RUSTC="$compiler" cargo check --quiet --locked --target-dir "$TARGET/aarch64" --target "$@"
}

need_samply() {
    if [[ -x "$CACHE/samply/bin/samply" ]]; then
        return
    elif is_present micromamba; then
        micromamba create --yes --quiet --channel conda-forge --prefix "$CACHE/samply" samply=0.13.1 >&2
    else
        cargo install --quiet --locked --root "$CACHE/samply" samply@0.13.1
    fi
}

need_typescript_client() {
    need npm
    [[ -d "$CACHE/node/node_modules/vitest" ]] ||
        npm install --silent --no-audit --no-fund --prefix "$CACHE/node" @modelcontextprotocol/sdk@1 esbuild tsx vitest@3
}

# Puts the type checker and the linter for JavaScript on PATH.
need_javascript_tools() {
    local packages=(typescript@7.1.2 oxlint@1.100.0 @types/node@20.19.43) folder="$CACHE/javascript"
    need npm
    if [[ "$(cat "$folder/installed" 2>/dev/null)" != "${packages[*]}" ]]; then
        npm install --silent --no-audit --no-fund --save-exact --prefix "$folder" "${packages[@]}"
        echo "${packages[*]}" >"$folder/installed"
    fi
    PATH="$folder/node_modules/.bin:$PATH"
}

# Installs the libraries by which Python and Node programs reach databases and servers.
need_service_clients() {
    local packages=(express@5 pg@8 mysql2@3 better-sqlite3@12 ioredis@5 redis@5) folder="$CACHE/node-services"
    (need_python_tools services)
    need npm
    if [[ "$(cat "$folder/installed" 2>/dev/null)" != "${packages[*]}" ]]; then
        # SQLite may have to be compiled, and the tests do not need it to be fast.
        CFLAGS=-O0 CXXFLAGS=-O0 npm install --silent --no-audit --no-fund --prefix "$folder" "${packages[@]}"
        echo "${packages[*]}" >"$folder/installed"
    fi
}

build_release() {
    need cc
    cargo build --release --locked
    export FERMISCOPE="$TARGET/release/fermiscope"
}

need_test_tools() {
    need cc venv npm
    # These mostly wait for downloads, so other work goes on meanwhile.
    (
        cargo fetch --locked --quiet
        need_python_tools
        need_typescript_client
        need_service_clients
        need_graal
        need_runtimes
        need_rust_for_other_systems
    ) &
    installing=$!
    need c++ clang objcopy gprof google-pprof go perf valgrind hyperfine shellcheck git javac perl make benchmark heaptrack jemalloc \
        clang-sanitizers clang-openmp dwz mold xz debuginfod-find musl-gcc qemu-aarch64 aarch64-linux-gnu-gcc \
        wrk hey ab redis-server redis-benchmark cmake postgresql mariadb-server-core
    is_present google-chrome || need chromium
    scripts/tracy-clients &
    building_clients=$!
    wait "$installing"
    wait "$building_clients"
    need_python_tools
}

# run_suite ARGUMENT...: the black-box tests. They keep our binary busy, so for them it is optimised.
run_suite() {
    local ours=profile.dev.package.fermiscope
    # Each of the 30,000 programs that they start would search the folders that cargo adds to this path.
    local runner="target.'cfg(unix)'.runner=['env', 'LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}']"
    cargo test --locked --test suite --config "$ours.opt-level=2" --config "$ours.debug-assertions=false" --config "$runner" -- "$@"
}
