//! Accepts connections and authenticates them. Only those that prove the token reach HTTP/2.

use crate::Notify;
use crate::auth::authenticate_client;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::Sender;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Beyond this many, the oldest handshake is dropped, so that idle connections cannot lock a client out.
const MAX_HANDSHAKES: usize = 128;

pub struct Acceptor {
    pub tls: TlsAcceptor,
    pub token: String,
    pub log: Notify,
}

impl Acceptor {
    pub async fn run(self: Arc<Self>, listener: TcpListener, admitted: Sender<io::Result<TlsStream<TcpStream>>>) {
        let mut handshakes = VecDeque::<JoinHandle<()>>::new();
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                // Transient, for example when file descriptors run out.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            handshakes.retain(|handshake| !handshake.is_finished());
            if handshakes.len() >= MAX_HANDSHAKES
                && let Some(oldest) = handshakes.pop_front()
            {
                oldest.abort();
            }
            let acceptor = self.clone();
            let admitted = admitted.clone();
            handshakes.push_back(tokio::spawn(async move {
                match timeout(HANDSHAKE_TIMEOUT, acceptor.handshake(stream)).await {
                    Ok(Ok(Some(stream))) => drop(admitted.send(Ok(stream)).await),
                    Ok(Ok(None)) => (acceptor.log)(&format!("{peer}: refused: the token is wrong")),
                    Ok(Err(error)) => (acceptor.log)(&format!("{peer}: refused: TLS has failed ({error})")),
                    Err(_) => (acceptor.log)(&format!("{peer}: refused: it is silent")),
                }
            }));
        }
    }

    /// `None` if the client does not hold the token.
    async fn handshake(&self, stream: TcpStream) -> io::Result<Option<TlsStream<TcpStream>>> {
        stream.set_nodelay(true)?;
        let mut stream = self.tls.accept(stream).await?;
        Ok(authenticate_client(&mut stream, &self.token).await?.then_some(stream))
    }
}
