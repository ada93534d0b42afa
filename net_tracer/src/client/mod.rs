//! A server's devices as one tracer. Nothing here waits for the network but `finish`.

pub(crate) mod dial;
mod link;
pub(crate) mod pack;
mod send;

use crate::Notify;
use link::{Connection, Link, Reply, State};
use send::Order;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, TileSums};
use tandem_tiles::{Job, Reach, Snapshot, Stop, Traced, Tracer, TracerError};

/// A scene with more bytes of new meshes and textures takes too long to load for a frame to wait.
const MUCH_NEW: usize = 2 << 20;
/// The jobs whose shortest round trip is taken for the latency.
const ROUND_TRIPS: usize = 8;
/// A server that is alive, but sends no tile for this long and ten times what its job should take, is hung up on.
const PATIENCE: Duration = Duration::from_secs(60);
/// How often a wait looks whether it has been stopped.
const GLANCE: Duration = Duration::from_millis(20);
const LONGEST_START: Duration = Duration::from_secs(5);

/// What a client shows a server, and what it trusts.
#[derive(Clone)]
pub struct Access {
    /// The hash of their sources, which must be the server's too.
    pub kernels: &'static str,
    /// The user's local token is tried as well.
    pub token: Option<String>,
    /// In PEM. If there is one, the server must have it as well as the token.
    pub certificate: Option<Vec<u8>>,
}

pub struct RemoteTracer {
    link: Arc<Link>,
    jobs: u64,
    in_hand: Option<Ticket>,
    foreseen: Option<Ticket>,
    round_trips: VecDeque<Duration>,
    /// For one sample of a tile, in the last job.
    cost: Duration,
    drawn: Vec<TileSums>,
}

struct Ticket {
    number: u64,
    subject: Subject,
    started: Instant,
    stop: Stop,
}

#[derive(PartialEq)]
struct Subject {
    snapshot: usize,
    frame: Frame,
    layer: Layer,
    tiles: Range<u32>,
    samples: Range<u32>,
}

impl Subject {
    fn of(Job { snapshot, frame, layer, tiles, samples, .. }: &Job) -> Self {
        Self {
            snapshot: Arc::as_ptr(snapshot).addr(),
            frame: *frame,
            layer: *layer,
            tiles: tiles.clone(),
            samples: samples.clone(),
        }
    }

    fn work(&self) -> u32 {
        (self.tiles.len() as u32).saturating_mul(self.samples.len() as u32).max(1)
    }
}

/// The last scene that a connection was sent.
#[derive(Default)]
pub struct Sent {
    snapshot: Weak<Snapshot>,
    /// `None` before the first.
    bulk: Option<Bulk>,
    is_loading: bool,
}

/// The bytes of the meshes and textures, by address and by whether they call for a slow tree.
type Bulk = HashMap<(usize, bool), usize>;

fn bulk_of(snapshot: &Snapshot) -> Bulk {
    let meshes = snapshot
        .meshes
        .iter()
        .map(|it| ((it.triangles.as_ptr().addr(), it.is_static), 3 * size_of_val(&*it.triangles)));
    meshes
        .chain(snapshot.textures.iter().map(|it| ((it.words.as_ptr().addr(), false), size_of_val(&*it.words))))
        .collect()
}

impl Connection {
    fn is_loading(&mut self) -> bool {
        self.scene.is_loading &= self.unready_scenes > 0;
        self.scene.is_loading
    }

    /// A small change is sent only if it `is_needed`, and a job then follows it without a pause.
    fn send_scene(&mut self, snapshot: &Arc<Snapshot>, is_needed: bool) {
        if self.scene.snapshot.as_ptr() == Arc::as_ptr(snapshot) || (self.is_loading() && !is_needed) {
            return;
        }
        let bulk = bulk_of(snapshot);
        let new_bytes =
            |old: &Bulk| bulk.iter().filter(|(key, _)| !old.contains_key(key)).map(|(_, bytes)| bytes).sum::<usize>();
        let is_much_new = self.scene.bulk.as_ref().is_none_or(|old| new_bytes(old) > MUCH_NEW);
        if is_much_new || is_needed {
            self.scene = Sent { snapshot: Arc::downgrade(snapshot), bulk: Some(bulk), is_loading: is_much_new };
            self.unready_scenes += 1;
            self.order(Order::Scene { snapshot: snapshot.clone(), is_much_new });
        }
    }

    /// If the sender is gone, the link is about to say why.
    fn order(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    fn cancel(&mut self, number: u64) {
        if self.replies.remove(&number).is_some() {
            self.order(Order::Cancel(number));
        }
    }
}

impl State {
    fn error(&self) -> TracerError {
        TracerError(self.trouble.as_ref().map_or("it is not ready yet".into(), |trouble| trouble.reason.clone()))
    }

    fn awaits(&self, number: u64) -> Option<&Reply> {
        self.connection.as_ref()?.replies.get(&number).filter(|reply| reply.done.is_none())
    }
}

impl RemoteTracer {
    /// Calls each `HOST:PORT`. One that is not there is noted, and joins when it is. One that refuses is an error.
    pub fn connect(addresses: &[String], access: &Access, notify: &Notify) -> Result<Vec<Self>, TracerError> {
        let open = |address: &String| {
            let link = Link::open(address, access.clone(), notify.clone());
            Ok(Self {
                link: link.map_err(|error| TracerError(format!("{address}: {error}")))?,
                jobs: 0,
                in_hand: None,
                foreseen: None,
                round_trips: VecDeque::new(),
                cost: Duration::ZERO,
                drawn: Vec::new(),
            })
        };
        let (all, started) = (addresses.iter().map(open).collect::<Result<Vec<_>, _>>()?, Instant::now());
        for Self { link, .. } in &all {
            let is_undecided = |state: &mut State| !state.has_connected && state.trouble.is_none();
            let state = link.wait_while(LONGEST_START.saturating_sub(started.elapsed()), is_undecided);
            match state.trouble.as_ref().filter(|_| !state.has_connected) {
                Some(trouble) if trouble.is_lasting => {
                    return Err(TracerError(format!("{}: {}", link.address, trouble.reason)));
                }
                Some(trouble) => notify(&format!("{}: {}; it will join when it can", link.address, trouble.reason)),
                None => {}
            }
        }
        Ok(all)
    }

    fn latency(&self) -> Duration {
        self.round_trips.iter().copied().min().unwrap_or_default()
    }

    /// If there is no connection, `finish` says so.
    fn send(&mut self, job: Job) -> Ticket {
        self.jobs += 1;
        let ticket =
            Ticket { number: self.jobs, subject: Subject::of(&job), started: Instant::now(), stop: job.stop.clone() };
        if let Some(connection) = &mut self.link.lock().connection {
            let (layer, sent) = (job.layer, ticket.started);
            let expected = job.tiles.len() * layer.planes() as usize;
            connection
                .replies
                .insert(ticket.number, Reply { layer, expected, sums: Vec::new(), sent, heard: sent, done: None });
            connection.send_scene(&job.snapshot, true);
            connection.order(Order::Job(ticket.number, job.into()));
        }
        ticket
    }

    fn cancel(&self, ticket: Ticket) {
        self.link.lock().connection.iter_mut().for_each(|connection| connection.cancel(ticket.number));
    }

    /// `None` if the job was stopped.
    fn wait_for(&self, ticket: &Ticket) -> Result<Option<Reply>, TracerError> {
        let patience = PATIENCE + self.cost.saturating_mul(ticket.subject.work()).saturating_mul(10);
        loop {
            let mut state = self.link.wait_while(GLANCE, |state| state.awaits(ticket.number).is_some());
            match state.awaits(ticket.number) {
                Some(_) if ticket.stop.is_requested() => return Ok(None),
                Some(reply) if reply.heard.max(ticket.started).elapsed() > patience => state.connection = None,
                Some(_) => {}
                None => {
                    let reply =
                        state.connection.as_mut().and_then(|connection| connection.replies.remove(&ticket.number));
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

    fn reach(&self) -> Reach {
        let mut state = self.link.lock();
        match state.connection.as_mut().map(Connection::is_loading) {
            Some(true) => Reach::Loading,
            Some(false) => Reach::Remote { latency: self.latency() },
            None => Reach::Away(state.error().0),
        }
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        self.link.lock().connection.iter_mut().for_each(|connection| connection.send_scene(snapshot, false));
        Ok(())
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        if let Some(wrong) = self.foreseen.take_if(|ticket| ticket.subject != Subject::of(&job)) {
            self.cancel(wrong);
        }
        let foreseen = self.foreseen.take().map(|ticket| Ticket { started: Instant::now(), ..ticket });
        self.in_hand = Some(foreseen.unwrap_or_else(|| self.send(job)));
        Ok(())
    }

    fn foresee(&mut self, job: Job) {
        self.foreseen = Some(self.send(job));
    }

    fn is_done(&mut self) -> bool {
        self.in_hand.as_ref().is_none_or(|ticket| self.link.lock().awaits(ticket.number).is_none())
    }

    fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        let ticket = self.in_hand.take().ok_or(TracerError("it has no job".into()))?;
        let Some(Reply { sums, heard, done: Some(done), .. }) = self.wait_for(&ticket)? else {
            self.cancel(ticket);
            return Ok(Traced { tiles: Vec::new(), rays: 0, time: Duration::ZERO });
        };
        // While a job is foreseen the latency stays put, or the tiles would be shared out otherwise than was foreseen.
        if self.foreseen.is_none() {
            self.round_trips.truncate(ROUND_TRIPS - 1);
            self.round_trips.push_front(done.round_trip);
        }
        let time = done.busy.max((heard - ticket.started).saturating_sub(self.latency()));
        (self.cost, self.drawn) = (time / ticket.subject.work(), sums);
        let first = ticket.subject.tiles.start * ticket.subject.layer.planes();
        Ok(Traced { tiles: (first..).zip(&self.drawn).collect(), rays: done.rays, time })
    }
}

impl Drop for RemoteTracer {
    fn drop(&mut self) {
        let mut state = self.link.lock();
        (state.is_closed, state.connection) = (true, None);
        self.link.changed.notify_all();
    }
}
