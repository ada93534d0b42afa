//! A thread that queues a long job's launches as the GPU gets through them, so that starting the job does not block.

use std::cell::RefCell;
use std::thread::{self, JoinHandle};
use tandem_tiles::TracerError;

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Running(JoinHandle<Result<(), TracerError>>),
    Failed(TracerError),
}

#[derive(Default)]
pub struct Feeder(RefCell<State>);

impl Feeder {
    /// The last job must have been [finished](Self::finish).
    pub fn start(&self, work: impl FnOnce() -> Result<(), TracerError> + Send + 'static) -> Result<(), TracerError> {
        let thread = thread::Builder::new().name("gpu feeder".into()).spawn(work);
        self.0.replace(State::Running(thread.map_err(|error| TracerError(format!("cannot start a thread: {error}")))?));
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        matches!(&*self.0.borrow(), State::Running(thread) if !thread.is_finished())
    }

    /// Waits until the whole job is queued. An error is kept for [`Self::finish`].
    pub fn wait(&self) {
        if let Err(error) = self.finish() {
            self.0.replace(State::Failed(error));
        }
    }

    pub fn finish(&self) -> Result<(), TracerError> {
        match self.0.take() {
            State::Idle => Ok(()),
            State::Running(thread) => thread.join().unwrap_or_else(|_| Err(TracerError("a thread has died".into()))),
            State::Failed(error) => Err(error),
        }
    }
}
