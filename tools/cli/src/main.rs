//! The `hformat` command.

/// It keeps freed batches for reuse, where the system's allocator would return them and fault them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory is kept, in milliseconds. With the usual second, a long job keeps faulting the same pages in.
const PURGE_DELAY: std::ffi::c_long = 30_000;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread runs yet.
    unsafe { mimalloc::sys::mi_option_set_default(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY) };
    hformat_cli::main(std::env::args_os()).into()
}
