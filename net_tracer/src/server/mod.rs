//! The server: listens for clients, admits them, and starts a session for each.

mod accept;
pub(crate) mod blob_store;
pub(crate) mod memory;
mod refusal;
pub(crate) mod scene;
mod session;

use crate::Notify;
use crate::auth::{MIN_TOKEN_LENGTH, local_token, tls};
use crate::wire::*;
use accept::Acceptor;
use blob_store::BlobStore;
use memory::MemoryBudget;
use refusal::Checked;
use session::{Incoming, Outgoing, Session};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::error::Error;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_tiles::{StopToken, Tracer, TracerError};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use tower::service_fn;

/// A client that does not answer a ping within this time is disconnected.
const KEEPALIVE: Duration = Duration::from_secs(10);
/// Max messages queued for a session.
const INBOX_CAPACITY: usize = 8;
/// Max messages queued for the network.
const OUTBOX_CAPACITY: usize = 256;

pub struct ServerConfig {
    /// Opens a separate tracer for each client.
    pub open_tracer: Box<dyn Fn() -> Result<Box<dyn Tracer>, TracerError> + Send + Sync>,
    /// Hash of the kernels' sources, which must match the client's.
    pub kernel_hash: &'static str,
    /// On loopback the default is the user's local token.
    pub token: Option<String>,
    /// A certificate and its key, in PEM. The default is a new self-signed one.
    pub identity: Option<Vec<u8>>,
    pub max_clients: u16,
    pub max_bytes: usize,
    pub log: Notify,
    /// Called when a client has left and its memory has been freed.
    pub after_client: fn(),
}

pub struct Server {
    pub address: SocketAddr,
    listener: TcpListener,
    acceptor: Acceptor,
    service: Arc<Service>,
    runtime: Runtime,
}

struct Service {
    config: ServerConfig,
    client_slots: Arc<Semaphore>,
    memory: Arc<MemoryBudget>,
}

impl Server {
    pub fn bind(address: &str, config: ServerConfig) -> Result<Self, TracerError> {
        Self::try_to_bind(address, config).map_err(|error| TracerError(format!("cannot listen on {address}: {error}")))
    }

    fn try_to_bind(address: &str, config: ServerConfig) -> Result<Self, Box<dyn Error>> {
        let address = address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or("it has no address")?;
        let token = match config.token.clone() {
            Some(token) => token,
            None if address.ip().is_loopback() => local_token::read_or_create()?,
            None => return Err("any address but loopback needs a token, in TANDEM_TOKEN or --token-file".into()),
        };
        if token.len() < MIN_TOKEN_LENGTH {
            return Err(format!("a token needs at least {MIN_TOKEN_LENGTH} characters").into());
        }
        let tls = tls::acceptor(config.identity.as_deref())
            .map_err(|error| format!("--tls needs a certificate and its key: {error}"))?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("network")
            .enable_all()
            .build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let client_slots = Arc::new(Semaphore::new(config.max_clients.into()));
        let memory = MemoryBudget::new(config.max_bytes);
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            acceptor: Acceptor { tls, token, log: config.log.clone() },
            service: Arc::new(Service { config, client_slots, memory }),
            runtime,
        })
    }

    /// Serves clients. Returns only if the listener fails.
    pub fn run(self) -> Result<(), TracerError> {
        let Self { listener, acceptor, service, runtime, .. } = self;
        let (admitted, incoming) = mpsc::channel(1);
        runtime.spawn(Arc::new(acceptor).run(listener, admitted));
        let transport = tonic::transport::Server::builder()
            .initial_stream_window_size(FLOW_CONTROL_WINDOW)
            .initial_connection_window_size(FLOW_CONTROL_WINDOW)
            .max_concurrent_streams(1)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE));
        let route = service_fn(move |request: http::Request<tonic::body::Body>| {
            let service = service.clone();
            async move {
                if request.uri().path() != METHOD {
                    return Ok::<_, Infallible>(Status::unimplemented("this is a tandem server").into_http());
                }
                let mut grpc =
                    tonic::server::Grpc::new(Postcard::default()).max_decoding_message_size(MAX_MESSAGE_BYTES);
                Ok(grpc
                    .streaming(service_fn(|call| std::future::ready(service.clone().start_session(call))), request)
                    .await)
            }
        });
        runtime
            .block_on(transport.serve_with_incoming(route, ReceiverStream::new(incoming)))
            .map_err(|error| TracerError(error.to_string()))
    }
}

impl Service {
    fn admit(&self, call: &Request<Streaming<ClientMessage>>) -> Checked<OwnedSemaphorePermit> {
        let server_id = protocol_id(self.config.kernel_hash);
        let client_id = call.metadata().get(PROTOCOL_KEY).and_then(|value| value.to_str().ok()).unwrap_or("none");
        if client_id != server_id {
            let reason = format!(
                "the server speaks protocol {server_id}, and the client {client_id:.40}; run the same tandem on both"
            );
            return Err(Status::failed_precondition(reason));
        }
        let full =
            |_| Status::resource_exhausted(format!("the server has its --clients of {}", self.config.max_clients));
        self.client_slots.clone().try_acquire_owned().map_err(full)
    }

    fn start_session(
        self: Arc<Self>,
        call: Request<Streaming<ClientMessage>>,
    ) -> Checked<Response<impl Stream<Item = Checked<ServerMessage>>>> {
        let client = call.remote_addr().map_or("a client".into(), |address| address.to_string());
        let log = self.config.log.clone();
        let permit =
            self.admit(&call).inspect_err(|status| log(&format!("{client}: refused: {}", status.message())))?;
        let (incoming, mut inbox) = mpsc::channel(INBOX_CAPACITY);
        let (outgoing, responses) = mpsc::channel(OUTBOX_CAPACITY);
        tokio::spawn(receive_messages(call.into_inner(), incoming));
        tokio::spawn(send_heartbeats(outgoing.downgrade()));
        let run_session = move || {
            log(&format!("{client}: connected"));
            let blob_store = BlobStore::new(self.memory.clone());
            let session_outgoing = outgoing.clone();
            let new_session = |tracer| Session {
                tracer,
                store: blob_store,
                outgoing: session_outgoing,
                scene: None,
                reservoirs: None,
            };
            let outcome = (self.config.open_tracer)()
                .map_err(session::internal_error)
                .and_then(|tracer| new_session(tracer).serve(&mut inbox));
            drop(permit);
            match outcome {
                Err(status) if status.source().is_none() && status.code() != tonic::Code::Cancelled => {
                    log(&format!("{client}: refused: {}", status.message()));
                    let _ = outgoing.blocking_send(Outgoing::Error(status));
                }
                _ => log(&format!("{client}: left")),
            }
            (self.config.after_client)();
        };
        std::thread::Builder::new().name("session".into()).spawn(run_session)?;
        Ok(Response::new(ReceiverStream::new(responses).map(Outgoing::into_message)))
    }
}

/// Forwards messages to the session. Stops a job, even mid-trace, as soon as it is cancelled or its client has gone.
async fn receive_messages(mut messages: Streaming<ClientMessage>, incoming: mpsc::Sender<Checked<Incoming>>) {
    let mut jobs = VecDeque::<(u64, StopToken)>::new();
    let failure = loop {
        let (message, stop) = match messages.message().await {
            Ok(Some(message)) => (message, StopToken::default()),
            end => break end.err(),
        };
        match &message {
            ClientMessage::Job(job) => jobs.push_front((job.number, stop.clone())),
            ClientMessage::Cancel(number) => jobs.iter().filter(|job| job.0 == *number).for_each(|job| job.1.request()),
            _ => {}
        }
        jobs.truncate(INBOX_CAPACITY + 2);
        if incoming.send(Ok(Incoming { message, received_at: Instant::now(), stop })).await.is_err() {
            return;
        }
    };
    for job in &jobs {
        job.1.request();
    }
    if let Some(status) = failure {
        let _ = incoming.send(Err(status)).await;
    }
}

/// Lets the client tell a long job from a stalled server.
async fn send_heartbeats(outgoing: mpsc::WeakSender<Outgoing>) {
    while outgoing.upgrade().is_some_and(|outgoing| !outgoing.is_closed()) {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        let _ = outgoing.upgrade().map(|outgoing| outgoing.try_send(Outgoing::Message(ServerMessage::Heartbeat)));
    }
}
