//! Ends the process, without waiting for a GPU's driver.

use std::io::Write;

pub fn exit(status: u8) -> ! {
    let _ = std::io::stdout().flush();
    // The driver's exit handlers would wait for its compiler, or free what that is using.
    #[cfg(unix)]
    if tandem_renderer::is_compiling_kernels() {
        // SAFETY: it only ends the process, whose files are all written.
        unsafe { libc::_exit(status.into()) };
    }
    std::process::exit(status.into())
}
