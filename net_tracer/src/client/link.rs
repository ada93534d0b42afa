//! The thread that keeps a connection up, and takes in the server's answers.

use super::Access;
use super::dial::Dialer;
use super::send::{Order, Outbox};
use crate::wire::*;
use crate::{Notify, sums};
use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Layer, TileSums};
use tokio::time::timeout;
use tonic::{Code, Status, Streaming};

/// A server that says nothing for so long has stalled.
const SILENCE: Duration = Duration::from_secs(3);
/// For it to open its devices, which on a first run means compiling the kernels.
const LONGEST_GREETING: Duration = Duration::from_secs(120);
/// Between tries. It grows while a server takes the call but draws nothing.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
const MOST_BATCH: u64 = 1 << 28;

pub struct Link {
    pub address: String,
    state: Mutex<State>,
    pub changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub connection: Option<Connection>,
    /// Why the last try or the last connection has ended.
    pub trouble: Option<Trouble>,
    pub has_connected: bool,
    pub is_closed: bool,
    pub batch_size: u64,
    has_drawn: bool,
}

pub struct Connection {
    pub orders: mpsc::Sender<Order>,
    pub scene: super::Sent,
    /// Those that have been sent and are not ready.
    pub unready_scenes: u32,
    /// By job.
    pub replies: HashMap<u64, Reply>,
}

pub struct Reply {
    pub layer: Layer,
    pub expected: usize,
    pub sums: Vec<TileSums>,
    pub sent: Instant,
    /// When any of it last came.
    pub heard: Instant,
    pub done: Option<Done>,
}

#[derive(Clone, Copy)]
pub struct Done {
    pub rays: u64,
    pub busy: Duration,
    pub round_trip: Duration,
}

#[derive(Clone)]
pub struct Trouble {
    pub reason: String,
    /// Trying again will not help, unless the server is set up otherwise.
    pub is_lasting: bool,
}

impl Trouble {
    pub fn passing(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_lasting: false }
    }

    pub fn lasting(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_lasting: true }
    }
}

impl From<Status> for Trouble {
    fn from(status: Status) -> Self {
        if status.source().is_some() {
            return Self::passing("the connection has broken");
        }
        let reason = status.message().chars().filter(|letter| !letter.is_control()).take(400).collect();
        Self { reason, is_lasting: status.code() == Code::FailedPrecondition }
    }
}

impl Link {
    pub fn open(address: &str, access: Access, notify: Notify) -> Result<Arc<Self>, Box<dyn Error>> {
        let dialer = Dialer::new(address, access)?;
        let link = Arc::new(Self { address: address.into(), state: Mutex::default(), changed: Condvar::new() });
        let own = link.clone();
        thread::Builder::new().name("link".into()).spawn(move || own.keep_up(&dialer, &notify))?;
        Ok(link)
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_while(&self, patience: Duration, goes_on: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_timeout_while(self.lock(), patience, goes_on).unwrap_or_else(PoisonError::into_inner).0
    }

    fn keep_up(&self, dialer: &Dialer, notify: &Notify) {
        let (mut pause, mut last_said) = (PAUSES[0], None);
        loop {
            let greet = || last_said.take().into_iter().for_each(|_| notify(&format!("{} is back", self.address)));
            // A runtime for each connection, so that nothing of one that has stalled is left behind.
            let trouble = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let Err(trouble) = runtime.block_on(self.converse(dialer, greet));
                    runtime.shutdown_background();
                    trouble
                }
                Err(error) => Trouble::passing(error.to_string()),
            };
            let mut state = self.lock();
            if state.is_closed {
                return;
            }
            // One that is there from the start is the caller's to report.
            let is_first = state.trouble.is_none() && !state.has_connected;
            let was_up = state.connection.is_some();
            if (last_said.is_none() || trouble.is_lasting || was_up) && last_said.as_ref() != Some(&trouble.reason) {
                if !is_first {
                    notify(&format!("{}: {}; going on without it until it is back", self.address, trouble.reason));
                }
                last_said = Some(trouble.reason.clone());
            }
            let is_useless = was_up && !std::mem::take(&mut state.has_drawn);
            pause = if is_useless { PAUSES[1].min(2 * pause) } else { PAUSES[0] };
            (state.connection, state.trouble) = (None, Some(trouble));
            drop(state);
            self.changed.notify_all();
            if self.wait_while(pause, |state| !state.is_closed).is_closed {
                return;
            }
        }
    }

    /// It calls `greet` whenever the server has taken a scene.
    async fn converse(&self, dialer: &Dialer, mut greet: impl FnMut()) -> Result<std::convert::Infallible, Trouble> {
        let (asks, outgoing) = tokio::sync::mpsc::channel(16);
        let mut answers =
            timeout(SILENCE, dialer.call(outgoing)).await.map_err(|_| Trouble::passing("it does not answer"))??;
        let started = Instant::now();
        let batch_size = loop {
            match next(&mut answers).await? {
                Answer::Welcome { batch_size } => break batch_size.min(MOST_BATCH),
                Answer::Pulse if started.elapsed() < LONGEST_GREETING => {}
                _ => return Err(Trouble::passing("it does not get ready")),
            }
        };
        let ((orders, inbox), (wants, wanted)) = (mpsc::channel(), mpsc::sync_channel(1));
        let sender = thread::Builder::new().name("sender".into()).spawn(move || Outbox { asks, wanted }.serve(inbox));
        sender.map_err(|error| Trouble::passing(format!("cannot start a thread: {error}")))?;
        {
            let mut state = self.lock();
            state.connection =
                Some(Connection { orders, scene: Default::default(), unready_scenes: 0, replies: HashMap::new() });
            (state.batch_size, state.has_connected) = (batch_size, true);
        }
        loop {
            self.changed.notify_all();
            match next(&mut answers).await? {
                Answer::Wanted(which) => wants.try_send(which).map_err(|_| nonsense())?,
                Answer::Ready => self.take_in(Answer::Ready).map(|()| greet())?,
                answer => self.take_in(answer)?,
            }
        }
    }

    fn take_in(&self, answer: Answer) -> Result<(), Trouble> {
        let state = &mut *self.lock();
        let connection = state.connection.as_mut().filter(|_| !state.is_closed);
        let Connection { unready_scenes, replies, .. } =
            connection.ok_or(Trouble::passing("it does not finish its work"))?;
        match answer {
            Answer::Ready => *unready_scenes = unready_scenes.saturating_sub(1),
            Answer::Tiles { job, sums } if let Some(reply) = replies.get_mut(&job) => {
                let sums = sums::unpack(&sums, reply.layer)
                    .filter(|sums| (1..=reply.expected - reply.sums.len()).contains(&sums.len()));
                reply.sums.extend(sums.ok_or_else(nonsense)?);
                reply.heard = Instant::now();
            }
            Answer::Done { job, rays, busy, held } if let Some(reply) = replies.get_mut(&job) => {
                if reply.sums.len() < reply.expected {
                    return Err(nonsense());
                }
                let time = reply.sent.elapsed();
                let done =
                    Done { rays: rays.min(1 << 44), busy: busy.min(time), round_trip: time.saturating_sub(held) };
                (reply.done, reply.heard, state.has_drawn) = (Some(done), Instant::now(), true);
            }
            // Those of a job that was cancelled too.
            _ => {}
        }
        Ok(())
    }
}

fn nonsense() -> Trouble {
    Trouble::passing("its answer makes no sense")
}

async fn next(answers: &mut Streaming<Answer>) -> Result<Answer, Trouble> {
    let silent = |_| Trouble::passing(format!("it has been silent for {} seconds", SILENCE.as_secs()));
    timeout(SILENCE, answers.message()).await.map_err(silent)??.ok_or(Trouble::passing("it has hung up"))
}
