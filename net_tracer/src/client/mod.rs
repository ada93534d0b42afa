//! The client: presents a server's devices as one tracer. Of the `Tracer` methods, only `finish` waits for the network.

pub(crate) mod dial;
mod link;
pub(crate) mod pack;
mod send;

use crate::Notify;
use link::{Connection, Link, Reply, State};
use send::Command;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, TileSums};
use tandem_tiles::{Availability, Job, JobResult, Snapshot, StopToken, Tracer, TracerError};

/// A scene with more bytes of new meshes and textures than this loads in the background, and no frame waits for it.
const LARGE_UPDATE_BYTES: usize = 2 << 20;
/// Latency is the shortest round trip among this many recent jobs.
const ROUND_TRIP_WINDOW: usize = 8;
/// Disconnect from a live server that sends no tile for this long plus ten times the job's expected time.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a wait checks for a stop request.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);

/// What a client presents to a server, and what it trusts.
#[derive(Clone)]
pub struct Credentials {
    /// Hash of the kernels' sources, which must match the server's.
    pub kernel_hash: &'static str,
    /// The user's local token is tried as well.
    pub token: Option<String>,
    /// In PEM. If given, the server must present it in addition to proving the token.
    pub certificate: Option<Vec<u8>>,
}

pub struct RemoteTracer {
    link: Arc<Link>,
    job_count: u64,
    current: Option<PendingJob>,
    queued: Option<PendingJob>,
    round_trips: VecDeque<Duration>,
    /// Time per tile and sample in the last job.
    cost: Duration,
    rendered: Vec<TileSums>,
}

struct PendingJob {
    number: u64,
    key: JobKey,
    started: Instant,
    stop: StopToken,
}

#[derive(PartialEq)]
struct JobKey {
    snapshot: usize,
    frame: Frame,
    aov: Layer,
    tiles: Range<u32>,
    samples: Range<u32>,
}

impl JobKey {
    fn of(Job { snapshot, frame, layer: aov, tiles, samples, .. }: &Job) -> Self {
        Self {
            snapshot: Arc::as_ptr(snapshot).addr(),
            frame: *frame,
            aov: *aov,
            tiles: tiles.clone(),
            samples: samples.clone(),
        }
    }

    fn work(&self) -> u32 {
        (self.tiles.len() as u32).saturating_mul(self.samples.len() as u32).max(1)
    }
}

/// The last scene sent on a connection.
#[derive(Default)]
pub struct SentScene {
    snapshot: Weak<Snapshot>,
    /// `None` before the first scene.
    asset_sizes: Option<AssetSizes>,
    is_loading: bool,
}

/// Estimated bytes of each mesh and texture, keyed by address and by whether it needs a slow, high-quality BVH build.
type AssetSizes = HashMap<(usize, bool), usize>;

fn asset_sizes_of(snapshot: &Snapshot) -> AssetSizes {
    let meshes = snapshot
        .meshes
        .iter()
        .map(|mesh| ((mesh.triangles.as_ptr().addr(), mesh.is_static), 3 * size_of_val(&*mesh.triangles)));
    meshes
        .chain(
            snapshot
                .textures
                .iter()
                .map(|texture| ((texture.words.as_ptr().addr(), false), size_of_val(&*texture.words))),
        )
        .collect()
}

impl Connection {
    fn is_loading(&mut self) -> bool {
        self.scene.is_loading &= self.pending_scenes > 0;
        self.scene.is_loading
    }

    /// Sends a large update at once, but a small one only if it `is_needed` by a job that follows immediately.
    fn send_scene(&mut self, snapshot: &Arc<Snapshot>, is_needed: bool) {
        if self.scene.snapshot.as_ptr() == Arc::as_ptr(snapshot) || (self.is_loading() && !is_needed) {
            return;
        }
        let asset_sizes = asset_sizes_of(snapshot);
        let new_bytes = |old: &AssetSizes| {
            asset_sizes.iter().filter(|(key, _)| !old.contains_key(key)).map(|(_, bytes)| bytes).sum::<usize>()
        };
        let is_large_update = self.scene.asset_sizes.as_ref().is_none_or(|old| new_bytes(old) > LARGE_UPDATE_BYTES);
        if is_large_update || is_needed {
            self.scene = SentScene {
                snapshot: Arc::downgrade(snapshot),
                asset_sizes: Some(asset_sizes),
                is_loading: is_large_update,
            };
            self.pending_scenes += 1;
            self.send_command(Command::Scene { snapshot: snapshot.clone(), is_large_update });
        }
    }

    /// Ignores a send error: the link is about to report why the sender thread has gone.
    fn send_command(&self, send_command: Command) {
        let _ = self.commands.send(send_command);
    }

    fn cancel(&mut self, number: u64) {
        if self.replies.remove(&number).is_some() {
            self.send_command(Command::Cancel(number));
        }
    }
}

impl State {
    fn error(&self) -> TracerError {
        TracerError(self.failure.as_ref().map_or("it is not ready yet".into(), |failure| failure.reason.clone()))
    }

    fn incomplete_reply(&self, number: u64) -> Option<&Reply> {
        self.connection.as_ref()?.replies.get(&number).filter(|reply| reply.done.is_none())
    }
}

impl RemoteTracer {
    /// Connects to each `HOST:PORT`. An unreachable server gets a warning and joins later. One that refuses the client
    /// is an error.
    pub fn connect(addresses: &[String], credentials: &Credentials, notify: &Notify) -> Result<Vec<Self>, TracerError> {
        let open = |address: &String| {
            let link = Link::open(address, credentials.clone(), notify.clone());
            Ok(Self {
                link: link.map_err(|error| TracerError(format!("{address}: {error}")))?,
                job_count: 0,
                current: None,
                queued: None,
                round_trips: VecDeque::new(),
                cost: Duration::ZERO,
                rendered: Vec::new(),
            })
        };
        let tracers = addresses.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let started = Instant::now();
        for Self { link, .. } in &tracers {
            let is_undecided = |state: &mut State| !state.has_connected && state.failure.is_none();
            let state = link.wait_while(STARTUP_TIMEOUT.saturating_sub(started.elapsed()), is_undecided);
            let first_failure = if state.has_connected { None } else { state.failure.as_ref() };
            match first_failure {
                Some(failure) if failure.is_permanent => {
                    return Err(TracerError(format!("{}: {}", link.address, failure.reason)));
                }
                Some(failure) => notify(&format!("{}: {}; it will join when it can", link.address, failure.reason)),
                None => {}
            }
        }
        Ok(tracers)
    }

    fn latency(&self) -> Duration {
        self.round_trips.iter().copied().min().unwrap_or_default()
    }

    /// Without a connection this sends nothing, and `finish` reports the error.
    fn send(&mut self, job: Job) -> PendingJob {
        self.job_count += 1;
        let pending = PendingJob {
            number: self.job_count,
            key: JobKey::of(&job),
            started: Instant::now(),
            stop: job.stop.clone(),
        };
        if let Some(connection) = &mut self.link.lock().connection {
            let aov = job.layer;
            let sent = pending.started;
            let expected = job.tiles.len() * aov.planes() as usize;
            connection.replies.insert(
                pending.number,
                Reply { aov, expected, sums: Vec::new(), sent, last_received: sent, done: None },
            );
            connection.send_scene(&job.snapshot, true);
            connection.send_command(Command::Job(pending.number, job.into()));
        }
        pending
    }

    fn cancel(&self, pending: PendingJob) {
        if let Some(connection) = &mut self.link.lock().connection {
            connection.cancel(pending.number);
        }
    }

    /// `None` if the job was stopped.
    fn wait_for(&self, pending: &PendingJob) -> Result<Option<Reply>, TracerError> {
        let timeout = PROGRESS_TIMEOUT + self.cost.saturating_mul(pending.key.work()).saturating_mul(10);
        loop {
            let mut state =
                self.link.wait_while(POLL_INTERVAL, |state| state.incomplete_reply(pending.number).is_some());
            match state.incomplete_reply(pending.number) {
                Some(_) if pending.stop.is_requested() => return Ok(None),
                Some(reply) if reply.last_received.max(pending.started).elapsed() > timeout => state.connection = None,
                Some(_) => {}
                None => {
                    let reply =
                        state.connection.as_mut().and_then(|connection| connection.replies.remove(&pending.number));
                    return reply.map(Some).ok_or_else(|| state.error());
                }
            }
        }
    }
}

impl Tracer for RemoteTracer {
    fn name(&self) -> &str {
        &self.link.address
    }

    fn batch_size(&self) -> u64 {
        self.link.lock().batch_size
    }

    fn availability(&self) -> Availability {
        let mut state = self.link.lock();
        match state.connection.as_mut().map(Connection::is_loading) {
            Some(true) => Availability::Loading,
            Some(false) => Availability::Remote { latency: self.latency() },
            None => Availability::Unavailable(state.error().0),
        }
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        if let Some(connection) = &mut self.link.lock().connection {
            connection.send_scene(snapshot, false);
        }
        Ok(())
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        if let Some(mispredicted) = self.queued.take_if(|pending| pending.key != JobKey::of(&job)) {
            self.cancel(mispredicted);
        }
        let queued = self.queued.take().map(|pending| PendingJob { started: Instant::now(), ..pending });
        self.current = Some(queued.unwrap_or_else(|| self.send(job)));
        Ok(())
    }

    fn send_ahead(&mut self, job: Job) {
        self.queued = Some(self.send(job));
    }

    fn is_done(&mut self) -> bool {
        self.current.as_ref().is_none_or(|pending| self.link.lock().incomplete_reply(pending.number).is_none())
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        let pending = self.current.take().ok_or(TracerError("it has no job".into()))?;
        let Some(Reply { sums, last_received, done: Some(done), .. }) = self.wait_for(&pending)? else {
            self.cancel(pending);
            return Ok(JobResult { tiles: Vec::new(), rays: 0, time: Duration::ZERO });
        };
        // Keep the latency fixed while a job is queued, or the splitter would assign other tiles than those already
        // sent.
        if self.queued.is_none() {
            self.round_trips.truncate(ROUND_TRIP_WINDOW - 1);
            self.round_trips.push_front(done.round_trip);
        }
        let time = done.busy.max((last_received - pending.started).saturating_sub(self.latency()));
        self.cost = time / pending.key.work();
        self.rendered = sums;
        let first = pending.key.tiles.start * pending.key.aov.planes();
        Ok(JobResult { tiles: (first..).zip(&self.rendered).collect(), rays: done.rays, time })
    }
}

impl Drop for RemoteTracer {
    fn drop(&mut self) {
        let mut state = self.link.lock();
        state.is_closed = true;
        state.connection = None;
        self.link.changed.notify_all();
    }
}
