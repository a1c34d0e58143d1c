fn main() -> std::process::ExitCode {
    fermiscope::main()
}
