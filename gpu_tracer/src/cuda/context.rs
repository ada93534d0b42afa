//! A CUDA context with its two streams.

use crate::driver::{Result, Stream};
use cust::context::{ContextHandle, CurrentContext};
use cust::device::Device;
use cust::stream::StreamFlags;
use cust::sys;
use std::ptr::null_mut;

pub struct Context {
    /// In the order of [`Stream`].
    streams: Vec<cust::stream::Stream>,
    pub multiprocessors: u32,
    context: cust::context::Context,
}

impl Context {
    pub fn new(device: Device, multiprocessors: u32) -> Result<Self> {
        // Creating a context makes it current.
        let _guard = ContextGuard(Some(current_context()));
        let context = cust::context::Context::new(device)?;
        let stream = || cust::stream::Stream::new(StreamFlags::DEFAULT, None);
        Ok(Self { streams: vec![stream()?, stream()?], multiprocessors, context })
    }

    pub fn stream(&self, stream: Stream) -> sys::CUstream {
        self.streams[stream as usize].as_inner()
    }

    /// Every call to the driver needs this.
    pub fn make_current(&self) -> ContextGuard {
        let previous = current_context();
        if previous == self.context.get_inner() {
            return ContextGuard(None);
        }
        // If this fails, so does the next call, with a more useful error.
        let _ = CurrentContext::set_current(&self.context);
        ContextGuard(Some(previous))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _guard = self.make_current();
        self.streams.clear();
    }
}

fn current_context() -> sys::CUcontext {
    let mut context = null_mut();
    // SAFETY: `context` has room for a handle.
    unsafe { sys::cuCtxGetCurrent(&raw mut context) };
    context
}

/// Restores this thread's previous context when dropped. The thread may belong to a host application, such as a game.
pub struct ContextGuard(Option<sys::CUcontext>);

impl Drop for ContextGuard {
    fn drop(&mut self) {
        if let Some(previous) = self.0 {
            // SAFETY: the handle came from the driver, which validates it.
            unsafe { sys::cuCtxSetCurrent(previous) };
        }
    }
}
