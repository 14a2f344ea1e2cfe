/// Parsing makes many small allocations, and with the C library's allocator they take a sixth of the operator's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    jobwarden::main()
}
