//! CUDA's events.

use super::context::Context;
use super::error::check;
use crate::driver::{Event, Result, Stream, downcast_event};
use cust::event::EventFlags;
use cust::sys::{self, CUresult};
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

pub struct CudaEvent {
    handle: sys::CUevent,
    context: Arc<Context>,
}

// SAFETY: the handle belongs to the context, not to a thread, and the driver's functions are thread-safe.
unsafe impl Send for CudaEvent {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaEvent {}

impl CudaEvent {
    pub fn record(context: &Arc<Context>, stream: Stream, is_timed: bool) -> Result<Self> {
        let _guard = context.make_current();
        let flags = EventFlags::BLOCKING_SYNC | if is_timed { EventFlags::DEFAULT } else { EventFlags::DISABLE_TIMING };
        let mut handle = null_mut();
        // SAFETY: `handle` has room for the result.
        check(unsafe { sys::cuEventCreate(&raw mut handle, flags.bits()) })?;
        let event = Self { handle, context: context.clone() };
        // SAFETY: the event and the stream are alive.
        check(unsafe { sys::cuEventRecord(handle, context.stream(stream)) })?;
        Ok(event)
    }

    /// Makes future work on the stream wait for this event.
    pub fn block_stream(&self, stream: Stream) -> Result<()> {
        let _guard = self.context.make_current();
        // SAFETY: the event and the stream are alive.
        check(unsafe { sys::cuStreamWaitEvent(self.context.stream(stream), self.handle, 0) })
    }
}

impl Event for CudaEvent {
    fn is_done(&self) -> bool {
        let _guard = self.context.make_current();
        // SAFETY: the event is alive.
        unsafe { sys::cuEventQuery(self.handle) != CUresult::CUDA_ERROR_NOT_READY }
    }

    fn wait(&self) -> Result<()> {
        let _guard = self.context.make_current();
        // SAFETY: the event is alive.
        check(unsafe { sys::cuEventSynchronize(self.handle) })
    }

    fn time_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let _guard = self.context.make_current();
        let earlier = downcast_event::<Self>(earlier);
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the result has a place.
        check(unsafe { sys::cuEventElapsedTime(&raw mut milliseconds, earlier.handle, self.handle) })?;
        Ok(Duration::try_from_secs_f32(1e-3 * milliseconds).unwrap_or_default())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        let _guard = self.context.make_current();
        // SAFETY: the driver keeps an event until the work that waits for it has run.
        unsafe { sys::cuEventDestroy_v2(self.handle) };
    }
}
