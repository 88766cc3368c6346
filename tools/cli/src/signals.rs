//! Turns signals into a cancelled job, which removes its staged output and ends with a message.

use std::sync::{Arc, OnceLock};

use hformat::Progress;

static PROGRESS: OnceLock<Arc<Progress>> = OnceLock::new();

type Handler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut libc::c_void);

fn handle(signal: libc::c_int, handler: Handler, flags: libc::c_int) {
    // SAFETY: an all-zero `sigaction` is valid, and the handlers make only system calls and atomic stores.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART | flags);
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

extern "C" fn cancel(_: libc::c_int, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
    PROGRESS.get().inspect(|progress| progress.cancel());
}

extern "C" fn let_the_write_fail(_: libc::c_int, _: *mut libc::siginfo_t, _: *mut libc::c_void) {}

/// A mapped input was cut short, or its disk failed. Zeros stand in for the page until the cancelled job ends.
extern "C" fn lost_page(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    cancel(signal, info, context);
    // SAFETY: the kernel gives a valid `info`, and the page replaced is one that could not be read. No batch that was
    // decoded from it is used, because a job checks for cancellation after decoding.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = (*info).si_addr().map_addr(|address| address & !(size - 1));
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        if libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED {
            libc::_exit(crate::Exit::Failed as _);
        }
    }
}

/// Makes a mapped input that shrinks, or an output past `ulimit -f`, fail the job and not the process. Silences panics.
pub fn install(progress: &Arc<Progress>) {
    PROGRESS.get_or_init(|| progress.clone());
    handle(libc::SIGBUS, lost_page, 0);
    handle(libc::SIGXFSZ, let_the_write_fail, 0);
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        // A decoder that panics on damaged data is reported as an error that names the file.
        std::panic::set_hook(Box::new(|_| ()));
    }
}

/// From now on the first Ctrl-C or termination lets the job clean up. A second ends the process at once.
pub fn protect_staged_output() {
    [libc::SIGINT, libc::SIGTERM].into_iter().for_each(|signal| handle(signal, cancel, libc::SA_RESETHAND));
}
