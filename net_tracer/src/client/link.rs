//! The thread that maintains a connection, reconnecting as needed, and receives the server's messages.

use super::Credentials;
use super::dial::Dialer;
use super::send::{Command, Outbox};
use crate::wire::*;
use crate::{Notify, tile_codec};
use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Layer, TileSums};
use tokio::time::timeout;
use tonic::{Code, Status, Streaming};

/// A server that sends nothing for this long is considered stalled.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(3);
/// Time allowed for the server to open its devices, which on a first run includes compiling the kernels.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(120);
/// Min and max delay between connection attempts. It doubles while the server accepts connections but renders nothing.
const RETRY_DELAY_RANGE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
const MAX_BATCH_SIZE: u64 = 1 << 28;

/// Connection state, shared between a remote tracer and its network thread.
pub struct Link {
    pub address: String,
    state: Mutex<State>,
    pub changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub connection: Option<Connection>,
    /// Why the last attempt or connection ended.
    pub failure: Option<LinkError>,
    pub has_connected: bool,
    pub is_closed: bool,
    pub batch_size: u64,
    has_rendered: bool,
}

pub struct Connection {
    pub commands: mpsc::Sender<Command>,
    pub scene: super::SentScene,
    /// Scenes sent but not yet acknowledged as ready.
    pub pending_scenes: u32,
    /// Keyed by job number.
    pub replies: HashMap<u64, Reply>,
}

pub struct Reply {
    pub aov: Layer,
    pub expected: usize,
    pub sums: Vec<TileSums>,
    pub sent: Instant,
    /// When the last message for this job arrived.
    pub last_received: Instant,
    pub done: Option<JobStats>,
}

#[derive(Clone, Copy)]
pub struct JobStats {
    pub rays: u64,
    pub busy: Duration,
    pub round_trip: Duration,
}

#[derive(Clone)]
pub struct LinkError {
    pub reason: String,
    /// Retrying will not help unless the server is reconfigured.
    pub is_permanent: bool,
}

impl LinkError {
    pub fn transient(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_permanent: false }
    }

    pub fn permanent(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_permanent: true }
    }
}

impl From<Status> for LinkError {
    fn from(status: Status) -> Self {
        if status.source().is_some() {
            return Self::transient("the connection has broken");
        }
        let reason = status.message().chars().filter(|character| !character.is_control()).take(400).collect();
        Self { reason, is_permanent: status.code() == Code::FailedPrecondition }
    }
}

impl Link {
    pub fn open(address: &str, credentials: Credentials, notify: Notify) -> Result<Arc<Self>, Box<dyn Error>> {
        let dialer = Dialer::new(address, credentials)?;
        let link = Arc::new(Self { address: address.into(), state: Mutex::default(), changed: Condvar::new() });
        let thread_link = link.clone();
        thread::Builder::new().name("link".into()).spawn(move || thread_link.reconnect_loop(&dialer, &notify))?;
        Ok(link)
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_while(&self, timeout: Duration, condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_timeout_while(self.lock(), timeout, condition).unwrap_or_else(PoisonError::into_inner).0
    }

    fn reconnect_loop(&self, dialer: &Dialer, notify: &Notify) {
        let mut delay = RETRY_DELAY_RANGE[0];
        let mut last_reported = None;
        loop {
            let on_ready = || {
                if last_reported.take().is_some() {
                    notify(&format!("{} is back", self.address));
                }
            };
            // Use a new runtime for each connection, so that a stalled one leaves no tasks behind.
            let failure = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let Err(failure) = runtime.block_on(self.run_connection(dialer, on_ready));
                    runtime.shutdown_background();
                    failure
                }
                Err(error) => LinkError::transient(error.to_string()),
            };
            let mut state = self.lock();
            if state.is_closed {
                return;
            }
            // A failure of the very first attempt is reported by the caller.
            let is_first = state.failure.is_none() && !state.has_connected;
            let was_up = state.connection.is_some();
            if (last_reported.is_none() || failure.is_permanent || was_up)
                && last_reported.as_ref() != Some(&failure.reason)
            {
                if !is_first {
                    notify(&format!("{}: {}; going on without it until it is back", self.address, failure.reason));
                }
                last_reported = Some(failure.reason.clone());
            }
            let was_unproductive = was_up && !std::mem::take(&mut state.has_rendered);
            delay = if was_unproductive { RETRY_DELAY_RANGE[1].min(2 * delay) } else { RETRY_DELAY_RANGE[0] };
            state.connection = None;
            state.failure = Some(failure);
            drop(state);
            self.changed.notify_all();
            if self.wait_while(delay, |state| !state.is_closed).is_closed {
                return;
            }
        }
    }

    /// Runs one connection until it fails. Calls `on_ready` whenever the server has loaded a scene.
    async fn run_connection(
        &self,
        dialer: &Dialer,
        mut on_ready: impl FnMut(),
    ) -> Result<std::convert::Infallible, LinkError> {
        let (requests, outgoing) = tokio::sync::mpsc::channel(16);
        let mut responses = timeout(SILENCE_TIMEOUT, dialer.call(outgoing))
            .await
            .map_err(|_| LinkError::transient("it does not answer"))??;
        let started = Instant::now();
        let batch_size = loop {
            match next_response(&mut responses).await? {
                ServerMessage::Welcome { batch_size } => break batch_size.min(MAX_BATCH_SIZE),
                ServerMessage::Heartbeat if started.elapsed() < WELCOME_TIMEOUT => {}
                _ => return Err(LinkError::transient("it does not get ready")),
            }
        };
        let (commands, inbox) = mpsc::channel();
        let (wanted_sender, wanted) = mpsc::sync_channel(1);
        let sender = thread::Builder::new().name("sender".into()).spawn(move || Outbox { requests, wanted }.run(inbox));
        sender.map_err(|error| LinkError::transient(format!("cannot start a thread: {error}")))?;
        {
            let mut state = self.lock();
            state.connection =
                Some(Connection { commands, scene: Default::default(), pending_scenes: 0, replies: HashMap::new() });
            state.batch_size = batch_size;
            state.has_connected = true;
        }
        loop {
            self.changed.notify_all();
            match next_response(&mut responses).await? {
                ServerMessage::Missing(flags) => wanted_sender.try_send(flags).map_err(|_| protocol_error())?,
                ServerMessage::Ready => self.handle_response(ServerMessage::Ready).map(|()| on_ready())?,
                response => self.handle_response(response)?,
            }
        }
    }

    fn handle_response(&self, response: ServerMessage) -> Result<(), LinkError> {
        let state = &mut *self.lock();
        let connection = if state.is_closed { None } else { state.connection.as_mut() };
        let Connection { pending_scenes, replies, .. } =
            connection.ok_or(LinkError::transient("it does not finish its work"))?;
        match response {
            ServerMessage::Ready => *pending_scenes = pending_scenes.saturating_sub(1),
            ServerMessage::Tiles { job, sums } if let Some(reply) = replies.get_mut(&job) => {
                let sums = tile_codec::unpack(&sums, reply.aov)
                    .filter(|sums| (1..=reply.expected - reply.sums.len()).contains(&sums.len()));
                reply.sums.extend(sums.ok_or_else(protocol_error)?);
                reply.last_received = Instant::now();
            }
            ServerMessage::Done { job, rays, busy, held } if let Some(reply) = replies.get_mut(&job) => {
                if reply.sums.len() < reply.expected {
                    return Err(protocol_error());
                }
                let time = reply.sent.elapsed();
                let done =
                    JobStats { rays: rays.min(1 << 44), busy: busy.min(time), round_trip: time.saturating_sub(held) };
                reply.done = Some(done);
                reply.last_received = Instant::now();
                state.has_rendered = true;
            }
            // Heartbeats, and late replies to cancelled jobs.
            _ => {}
        }
        Ok(())
    }
}

fn protocol_error() -> LinkError {
    LinkError::transient("its answer makes no sense")
}

async fn next_response(responses: &mut Streaming<ServerMessage>) -> Result<ServerMessage, LinkError> {
    let silent = |_| LinkError::transient(format!("it has been silent for {} seconds", SILENCE_TIMEOUT.as_secs()));
    timeout(SILENCE_TIMEOUT, responses.message()).await.map_err(silent)??.ok_or(LinkError::transient("it has hung up"))
}
