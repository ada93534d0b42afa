//! Mutual authentication. Every connection is TLS 1.3, over which both ends first prove that they hold the token.
//!
//! A proof is `HMAC-SHA256(token, role || binding)`, where the binding is the session's `tls-exporter` value (RFC
//! 9266). The token itself is never sent. A man in the middle has a different binding on each side and cannot relay a
//! proof, so the certificate need not be trusted. The client proves first, so an unauthenticated caller learns nothing.

pub mod local_token;
pub mod tls;

use ring::hmac;
use rustls::ConnectionCommon;
use std::io;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{client, server};

/// A shorter token could be guessed, and used to impersonate the server.
pub const MIN_TOKEN_LENGTH: usize = 16;

const PROOF_BYTES: usize = 32;
/// One for the token that the client was given, and one for its user's local token.
const MAX_PROOFS: u8 = 2;

const CLIENT_ROLE: &[u8] = b"tandem client";
const SERVER_ROLE: &[u8] = b"tandem server";

/// The server's reply byte. The server's own proof follows `ACCEPTED`.
const ACCEPTED: u8 = 1;
const REFUSED: u8 = 0;

/// A value that both ends of a TLS session share, and that is unique to it.
struct ChannelBinding([u8; 32]);

impl ChannelBinding {
    fn of<Side>(session: &ConnectionCommon<Side>) -> io::Result<Self> {
        let exported = session.export_keying_material([0; 32], b"EXPORTER-Channel-Binding", None);
        exported.map(Self).map_err(io::Error::other)
    }

    fn key_and_message(&self, token: &str, role: &[u8]) -> (hmac::Key, Vec<u8>) {
        (hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes()), [role, &self.0].concat())
    }

    fn prove(&self, token: &str, role: &[u8]) -> hmac::Tag {
        let (key, message) = self.key_and_message(token, role);
        hmac::sign(&key, &message)
    }

    /// Compares in constant time.
    fn verify(&self, token: &str, role: &[u8], proof: &[u8]) -> bool {
        let (key, message) = self.key_and_message(token, role);
        hmac::verify(&key, &message, proof).is_ok()
    }
}

pub enum AuthOutcome {
    Trusted,
    /// The server has rejected the client's proofs.
    ClientRefused,
    /// The server has accepted the client, but its own proof is wrong.
    Impostor,
}

pub async fn authenticate_server(
    stream: &mut client::TlsStream<TcpStream>,
    tokens: &[String],
) -> io::Result<AuthOutcome> {
    let binding = ChannelBinding::of(stream.get_ref().1)?;
    let mut message = vec![tokens.len() as u8];
    for token in tokens {
        message.extend(binding.prove(token, CLIENT_ROLE).as_ref());
    }
    stream.write_all(&message).await?;
    stream.flush().await?;

    if stream.read_u8().await? != ACCEPTED {
        return Ok(AuthOutcome::ClientRefused);
    }
    let mut proof = [0; PROOF_BYTES];
    stream.read_exact(&mut proof).await?;
    let holds_token = tokens.iter().any(|token| binding.verify(token, SERVER_ROLE, &proof));
    Ok(if holds_token { AuthOutcome::Trusted } else { AuthOutcome::Impostor })
}

/// Returns whether the client holds the token.
pub async fn authenticate_client(stream: &mut server::TlsStream<TcpStream>, token: &str) -> io::Result<bool> {
    let binding = ChannelBinding::of(stream.get_ref().1)?;
    let mut holds_token = false;
    for _ in 0..stream.read_u8().await?.min(MAX_PROOFS) {
        let mut proof = [0; PROOF_BYTES];
        stream.read_exact(&mut proof).await?;
        holds_token |= binding.verify(token, CLIENT_ROLE, &proof);
    }

    if holds_token {
        stream.write_all(&[&[ACCEPTED], binding.prove(token, SERVER_ROLE).as_ref()].concat()).await?;
    } else {
        stream.write_u8(REFUSED).await?;
    }
    stream.flush().await?;
    Ok(holds_token)
}
