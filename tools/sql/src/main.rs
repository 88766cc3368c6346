//! The `hformat-sql` command, which `hformat sql` starts.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hformat_sql::main()
}
