//! Connects to a server, authenticates it, and opens the gRPC stream.

use super::Credentials;
use super::link::LinkError;
use crate::auth::{self, AuthOutcome, local_token, tls};
use crate::wire::*;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use std::error::Error;
use std::io;
use tokio::net::TcpStream;
use tokio::sync::mpsc::Receiver;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Endpoint;
use tonic::{Request, Streaming};

pub struct Dialer {
    address: String,
    credentials: Credentials,
    tls: TlsConnector,
}

fn cannot_reach(cause: impl std::fmt::Display) -> LinkError {
    LinkError::transient(format!("it cannot be reached: {cause}"))
}

impl Dialer {
    pub fn new(address: &str, credentials: Credentials) -> Result<Self, Box<dyn Error>> {
        let tls = tls::connector(credentials.certificate.as_deref())
            .map_err(|error| format!("the certificate to trust is broken: {error}"))?;
        Ok(Self { address: address.into(), credentials, tls })
    }

    async fn connect(&self) -> Result<TlsStream<TcpStream>, LinkError> {
        let stream = TcpStream::connect(&self.address).await.map_err(cannot_reach)?;
        stream.set_nodelay(true).map_err(cannot_reach)?;
        let name = ServerName::try_from(tls::NAME).expect("it is a valid name");
        let mut stream = self.tls.connect(name, stream).await.map_err(|error| {
            let advice = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                None => return cannot_reach(error),
                Some(rustls::Error::InvalidCertificate(_)) => "has it the same --tls?",
                Some(_) => "is it a server of the same tandem?",
            };
            LinkError::permanent(format!("TLS has failed ({error}); {advice}"))
        })?;

        // Reread the local token on every attempt, since a server that starts later may create it.
        let mut tokens = Vec::from_iter(self.credentials.token.clone().into_iter().chain(local_token::read()));
        tokens.retain(|token| token.len() >= auth::MIN_TOKEN_LENGTH);
        match auth::authenticate_server(&mut stream, &tokens).await.map_err(cannot_reach)? {
            AuthOutcome::Trusted => Ok(stream),
            AuthOutcome::ClientRefused if self.credentials.token.is_some() => {
                Err(LinkError::permanent("the token is wrong"))
            }
            AuthOutcome::ClientRefused => {
                Err(LinkError::permanent("the server needs a token, in TANDEM_TOKEN or --token-file"))
            }
            AuthOutcome::Impostor => {
                Err(LinkError::permanent("it cannot prove that it holds the token, so it was sent nothing"))
            }
        }
    }

    pub async fn call<T: serde::Serialize + Send + Sync + 'static>(
        &self,
        outgoing: Receiver<T>,
    ) -> Result<Streaming<ServerMessage>, LinkError> {
        // tonic would reconnect by itself, so give it only this one authenticated stream.
        let mut stream = Some(TokioIo::new(self.connect().await?));
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        });
        let endpoint = Endpoint::from_static("http://tandem")
            .initial_stream_window_size(FLOW_CONTROL_WINDOW)
            .initial_connection_window_size(FLOW_CONTROL_WINDOW);
        let channel = endpoint.connect_with_connector(connector).await.map_err(cannot_reach)?;

        let mut request = Request::new(ReceiverStream::new(outgoing));
        let protocol = protocol_id(self.credentials.kernel_hash).parse().expect("it is ASCII");
        request.metadata_mut().insert(PROTOCOL_KEY, protocol);
        let mut client = tonic::client::Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ready().await.map_err(cannot_reach)?;
        let method = http::uri::PathAndQuery::from_static(METHOD);
        Ok(client.streaming(request, method, Postcard::default()).await?.into_inner())
    }
}
