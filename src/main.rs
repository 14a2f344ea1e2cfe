fn main() -> std::process::ExitCode {
    jobwarden::main()
}
