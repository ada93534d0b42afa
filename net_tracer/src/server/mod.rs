//! Offers tracers to clients: listens, and lets in those that may come.

mod accept;
pub(crate) mod check;
pub(crate) mod memory;
pub(crate) mod scene;
mod session;
pub(crate) mod shelf;

use crate::Notify;
use crate::auth::{MIN_TOKEN_LENGTH, local_token, tls};
use crate::wire::*;
use accept::Acceptor;
use check::Checked;
use memory::Memory;
use session::{Arrival, Outgoing, Session};
use shelf::Shelf;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::error::Error;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_tiles::{Stop, Tracer, TracerError};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use tower::service_fn;

/// A client that does not answer a ping within this time loses its place.
const KEEPALIVE: Duration = Duration::from_secs(10);
/// Messages that wait for a session, and for the network.
const INBOX: usize = 8;
const OUTBOX: usize = 256;

/// What is offered, and to whom.
pub struct Offering {
    /// Each client gets a tracer of its own.
    pub open: Box<dyn Fn() -> Result<Box<dyn Tracer>, TracerError> + Send + Sync>,
    /// As in an `Access`.
    pub kernels: &'static str,
    /// On loopback the default is the user's local token.
    pub token: Option<String>,
    /// A certificate and its key, in PEM. The default is a new self-signed one.
    pub identity: Option<Vec<u8>>,
    pub most_clients: u16,
    pub most_bytes: usize,
    pub log: Notify,
    /// Called when a client has left and its memory has been freed.
    pub after_client: fn(),
}

pub struct Server {
    pub address: SocketAddr,
    listener: TcpListener,
    acceptor: Acceptor,
    host: Arc<Host>,
    runtime: Runtime,
}

struct Host {
    offering: Offering,
    places: Arc<Semaphore>,
    memory: Arc<Memory>,
}

impl Server {
    pub fn bind(address: &str, offering: Offering) -> Result<Self, TracerError> {
        Self::try_to_bind(address, offering)
            .map_err(|error| TracerError(format!("cannot listen on {address}: {error}")))
    }

    fn try_to_bind(address: &str, offering: Offering) -> Result<Self, Box<dyn Error>> {
        let address = address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or("it has no address")?;
        let token = match offering.token.clone() {
            Some(token) => token,
            None if address.ip().is_loopback() => local_token::read_or_create()?,
            None => return Err("any address but loopback needs a token, in TANDEM_TOKEN or --token-file".into()),
        };
        if token.len() < MIN_TOKEN_LENGTH {
            return Err(format!("a token needs at least {MIN_TOKEN_LENGTH} characters").into());
        }
        let tls = tls::acceptor(offering.identity.as_deref())
            .map_err(|error| format!("--tls needs a certificate and its key: {error}"))?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("network")
            .enable_all()
            .build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let (places, memory) =
            (Arc::new(Semaphore::new(offering.most_clients.into())), Memory::new(offering.most_bytes));
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            acceptor: Acceptor { tls, token, log: offering.log.clone() },
            host: Arc::new(Host { offering, places, memory }),
            runtime,
        })
    }

    /// It ends only if it can listen no more.
    pub fn run(self) -> Result<(), TracerError> {
        let Self { listener, acceptor, host, runtime, .. } = self;
        let (admitted, incoming) = mpsc::channel(1);
        runtime.spawn(Arc::new(acceptor).run(listener, admitted));
        let transport = tonic::transport::Server::builder()
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_concurrent_streams(1)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE));
        let route = service_fn(move |request: http::Request<tonic::body::Body>| {
            let host = host.clone();
            async move {
                if request.uri().path() != METHOD {
                    return Ok::<_, Infallible>(Status::unimplemented("this is a tandem server").into_http());
                }
                let mut grpc =
                    tonic::server::Grpc::new(Postcard::default()).max_decoding_message_size(MOST_MESSAGE_BYTES);
                Ok(grpc.streaming(service_fn(|call| std::future::ready(host.clone().take(call))), request).await)
            }
        });
        runtime
            .block_on(transport.serve_with_incoming(route, ReceiverStream::new(incoming)))
            .map_err(|error| TracerError(error.to_string()))
    }
}

impl Host {
    fn admit(&self, call: &Request<Streaming<Ask>>) -> Checked<OwnedSemaphorePermit> {
        let own = protocol(self.offering.kernels);
        let theirs = call.metadata().get(PROTOCOL_KEY).and_then(|it| it.to_str().ok()).unwrap_or("none");
        if theirs != own {
            let why =
                format!("the server speaks protocol {own}, and the client {theirs:.40}; run the same tandem on both");
            return Err(Status::failed_precondition(why));
        }
        let full =
            |_| Status::resource_exhausted(format!("the server has its --clients of {}", self.offering.most_clients));
        self.places.clone().try_acquire_owned().map_err(full)
    }

    fn take(self: Arc<Self>, call: Request<Streaming<Ask>>) -> Checked<Response<impl Stream<Item = Checked<Answer>>>> {
        let (client, log) =
            (call.remote_addr().map_or("a client".into(), |it| it.to_string()), self.offering.log.clone());
        let place = self.admit(&call).inspect_err(|status| log(&format!("{client}: refused: {}", status.message())))?;
        let ((arriving, mut arrivals), (outgoing, answers)) = (mpsc::channel(INBOX), mpsc::channel(OUTBOX));
        tokio::spawn(listen(call.into_inner(), arriving));
        tokio::spawn(pulse(outgoing.downgrade()));
        let visit = move || {
            log(&format!("{client}: connected"));
            let (shelf, own) = (Shelf::new(self.memory.clone()), outgoing.clone());
            let open = |tracer| Session { tracer, shelf, outgoing: own, scene: None, reservoirs: None };
            let outcome =
                (self.offering.open)().map_err(session::failed).and_then(|tracer| open(tracer).serve(&mut arrivals));
            drop(place);
            match outcome {
                Err(status) if status.source().is_none() && status.code() != tonic::Code::Cancelled => {
                    log(&format!("{client}: refused: {}", status.message()));
                    let _ = outgoing.blocking_send(Outgoing::Refusal(status));
                }
                _ => log(&format!("{client}: left")),
            }
            (self.offering.after_client)();
        };
        std::thread::Builder::new().name("session".into()).spawn(visit)?;
        Ok(Response::new(ReceiverStream::new(answers).map(Outgoing::into_answer)))
    }
}

/// Stops a job as soon as it is cancelled or its client has gone, even while it is being traced.
async fn listen(mut asks: Streaming<Ask>, arriving: mpsc::Sender<Checked<Arrival>>) {
    let mut jobs = VecDeque::<(u64, Stop)>::new();
    let failure = loop {
        let (ask, stop) = match asks.message().await {
            Ok(Some(ask)) => (ask, Stop::default()),
            end => break end.err(),
        };
        match &ask {
            Ask::Job(job) => jobs.push_front((job.number, stop.clone())),
            Ask::Cancel(number) => jobs.iter().filter(|job| job.0 == *number).for_each(|job| job.1.request()),
            _ => {}
        }
        jobs.truncate(INBOX + 2);
        if arriving.send(Ok(Arrival { ask, at: Instant::now(), stop })).await.is_err() {
            return;
        }
    };
    jobs.iter().for_each(|job| job.1.request());
    if let Some(status) = failure {
        let _ = arriving.send(Err(status)).await;
    }
}

/// Lets the client tell a long job from a server that has stalled.
async fn pulse(outgoing: mpsc::WeakSender<Outgoing>) {
    while outgoing.upgrade().is_some_and(|outgoing| !outgoing.is_closed()) {
        tokio::time::sleep(PULSE).await;
        let _ = outgoing.upgrade().map(|outgoing| outgoing.try_send(Outgoing::Answer(Answer::Pulse)));
    }
}
