//! The `hformat` command.

/// It keeps freed batches for reuse, where the system's allocator would return them and fault them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hformat_cli::main(std::env::args_os()).into()
}
