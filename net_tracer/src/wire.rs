//! The wire format: the messages of a single bidirectional gRPC stream, which lasts as long as the client is connected.

use crate::blob::{Compressed, Digest};
use bytes::{Buf, BufMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::ops::Range;
use std::time::Duration;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::light::{DistantClusters, SkySettings};
use tandem_kernels::photon_map::PhotonSettings;
use tandem_kernels::procedural::{Bounds, ProceduralKind};
use tandem_kernels::texture::Format;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// Increment this with any change to the wire format. The kernels' own types are covered by the hash of their sources.
const VERSION: u32 = 8;
pub const METHOD: &str = "/tandem.Tracer/Trace";
/// Metadata key of the protocol id, which is checked before any message is read.
pub const PROTOCOL_KEY: &str = "tandem-protocol";
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Max unread bytes in flight. Enough for 1 Gbit/s at a round trip of 100 ms.
pub const FLOW_CONTROL_WINDOW: u32 = 12 << 20;
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

pub fn protocol_id(kernel_hash: &str) -> String {
    format!("{VERSION}-{kernel_hash}")
}

/// The server handles these in order, except for `Cancel`, which takes effect at once.
#[derive(Serialize, Deserialize)]
pub enum ClientMessage {
    /// The server pins those of these blobs that it has cached, and replies with `Missing`.
    Offer(Vec<Digest>),
    /// The server keeps this blob until it is released.
    Blob(Compressed),
    Release(Vec<Digest>),
    /// Sets the scene for the jobs that follow. The server replies with `Ready`.
    Scene(Box<SceneRef>),
    /// The server replies with `Tiles` messages, in order, and then `Done`.
    Job(Box<JobRef>),
    /// The client needs no more results of the job with this number.
    Cancel(u64),
}

#[derive(Serialize, Deserialize)]
pub enum ServerMessage {
    /// The first message.
    Welcome {
        batch_size: u64,
    },
    /// A heartbeat.
    Heartbeat,
    /// For each offered blob, whether it must be sent.
    Missing(Vec<bool>),
    Ready,
    Tiles {
        job: u64,
        sums: Compressed,
    },
    /// `busy` is the time spent tracing, and `held` the time since the job arrived.
    Done {
        job: u64,
        rays: u64,
        busy: Duration,
        held: Duration,
    },
}

/// Digest of the blob that holds an array's [`ChunkIndex`]. `None` for an empty array.
pub type ArrayRef = Option<Digest>;

/// Lists an array's chunks. Each but the last holds `chunk_len` consecutive elements.
#[derive(Serialize, Deserialize)]
pub struct ChunkIndex {
    pub len: u32,
    pub chunk_len: u32,
    pub chunks: Vec<Digest>,
}

/// A `Snapshot` without its BVHs, which the server builds itself.
#[derive(Serialize, Deserialize)]
pub struct SceneRef {
    pub instances: ArrayRef,
    pub planes: ArrayRef,
    /// This and the next two are arrays of [`MeshRef`], [`ProceduralRef`] and [`TextureRef`].
    pub meshes: ArrayRef,
    pub procedurals: ArrayRef,
    pub textures: ArrayRef,
    pub materials: ArrayRef,
    pub lights: LightsRef,
    pub sky: SkySettings,
    pub sky_cdf: ArrayRef,
    pub distant_clusters: DistantClusters,
    pub volumes: ArrayRef,
    pub volume_nodes: ArrayRef,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MeshRef {
    pub triangles: ArrayRef,
    pub vertices: ArrayRef,
    pub colors: ArrayRef,
    pub alphas: ArrayRef,
    pub extra_uvs: ArrayRef,
    pub tangents: ArrayRef,
    pub is_static: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ProceduralRef {
    pub sdf_primitives: ArrayRef,
    pub heights: ArrayRef,
    pub bands: ArrayRef,
    pub parts: ArrayRef,
    pub bounds: Bounds,
    pub kind: ProceduralKind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TextureRef {
    /// Each word is encoded as four bytes, not as a varint.
    pub words: ArrayRef,
    pub size: [u32; 2],
    pub format: Format,
    pub levels: u32,
}

#[derive(Serialize, Deserialize)]
pub struct LightsRef {
    pub all: ArrayRef,
    pub cdf: ArrayRef,
    pub nodes: ArrayRef,
    pub children: ArrayRef,
    pub parents: ArrayRef,
    pub tree_slots: ArrayRef,
    pub emission_starts: ArrayRef,
    pub emission_tables: ArrayRef,
    pub analytic: ArrayRef,
    pub analytic_nodes: ArrayRef,

    pub local_probability: f32,
    pub sky_probability: f32,
    pub distant_irradiance: f32,
    pub has_sun_discs: bool,
}

#[derive(Serialize, Deserialize)]
pub struct JobRef {
    pub number: u64,
    pub frame: Frame,
    pub layer: Layer,
    pub tiles: Range<u32>,
    pub samples: Range<u32>,
    pub is_for_display: bool,
    pub resources: ResourcesRef,
}

#[derive(Serialize, Deserialize)]
pub struct ResourcesRef {
    pub nodes: ArrayRef,
    pub cells: ArrayRef,
    pub direction_tables: ArrayRef,
    pub probes: ArrayRef,
    pub bucket_starts: ArrayRef,
    pub probe_indices: ArrayRef,
    pub photon_nodes: ArrayRef,
    pub photon_discs: ArrayRef,
    pub photons: ArrayRef,
    pub photon_settings: PhotonSettings,
    pub pieces: ArrayRef,
    pub piece_starts: ArrayRef,
    pub previous_instances: ArrayRef,
    pub previous_positions: ArrayRef,
    pub previous_mesh_starts: ArrayRef,
    pub previous_lights: ArrayRef,
    pub tile_map: ArrayRef,
    /// ReSTIR's frame stamp, previous frame and max candidate count.
    pub reservoir_history: Option<(u32, Frame, u32)>,
}

pub fn encode_onto(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("every length is known, and a vector has room")
}

/// A postcard codec for tonic. Protocol buffers would need a second definition of each kernel type.
pub struct Postcard<Out, In>(PhantomData<fn(Out) -> In>);

impl<Out, In> Default for Postcard<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Serialize + Send + 'static, In: DeserializeOwned + Send + 'static> Codec for Postcard<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out: Serialize, In> Encoder for Postcard<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&encode_onto(Vec::new(), &message));
        Ok(())
    }
}

impl<Out, In: DeserializeOwned> Decoder for Postcard<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        let bytes = from.copy_to_bytes(from.remaining());
        postcard::from_bytes(&bytes).map(Some).map_err(|_| Status::invalid_argument("a message makes no sense"))
    }
}
