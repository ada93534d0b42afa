//! The messages of the one gRPC call, which streams both ways for as long as a client stays.

use crate::blob::{Compressed, Digest};
use bytes::{Buf, BufMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::ops::Range;
use std::time::Duration;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::light::SkySettings;
use tandem_kernels::procedural::{Bounds, ProceduralKind};
use tandem_kernels::texture::Format;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// Raise it with any change to this file. The kernels' own types are covered by the hash of their sources.
const VERSION: u32 = 3;
pub const METHOD: &str = "/tandem.Tracer/Trace";
/// The call's metadata, which is checked before any message is read.
pub const PROTOCOL_KEY: &str = "tandem-protocol";
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Bytes that may be on their way unread, which is enough for 1 Gbit/s at 100 ms.
pub const FLOW_CONTROL_WINDOW: u32 = 12 << 20;
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

pub fn protocol_id(kernel_hash: &str) -> String {
    format!("{VERSION}-{kernel_hash}")
}

/// The server takes them in order, but for `Cancel`.
#[derive(Serialize, Deserialize)]
pub enum ClientMessage {
    /// It holds those that it has in its cache, and answers with `Missing`.
    Offer(Vec<Digest>),
    /// It holds this until it is released.
    Blob(Compressed),
    Release(Vec<Digest>),
    /// For the jobs that follow. It is answered with `Ready`.
    Scene(Box<SceneRef>),
    /// It is answered with `Tiles`, in order, and `Done`.
    Job(Box<JobRef>),
    /// Nothing more need come of that job.
    Cancel(u64),
}

#[derive(Serialize, Deserialize)]
pub enum ServerMessage {
    /// Comes first.
    Welcome {
        batch_size: u64,
    },
    Heartbeat,
    /// For each that was offered.
    Missing(Vec<bool>),
    Ready,
    Tiles {
        job: u64,
        sums: Compressed,
    },
    /// With the time for which it was traced, and since it came in.
    Done {
        job: u64,
        rays: u64,
        busy: Duration,
        held: Duration,
    },
}

/// The blob that holds an array's [`ChunkIndex`], unless the array is empty.
pub type ArrayRef = Option<Digest>;

/// Each chunk but the last holds `chunk_len` elements, one after another.
#[derive(Serialize, Deserialize)]
pub struct ChunkIndex {
    pub len: u32,
    pub chunk_len: u32,
    pub chunks: Vec<Digest>,
}

/// A `Snapshot` without its trees, which the server builds itself.
#[derive(Serialize, Deserialize)]
pub struct SceneRef {
    pub instances: ArrayRef,
    pub planes: ArrayRef,
    /// Of [`MeshRef`], of [`ProceduralRef`] and of [`TextureRef`].
    pub meshes: ArrayRef,
    pub procedurals: ArrayRef,
    pub textures: ArrayRef,
    pub materials: ArrayRef,
    pub lights: LightsRef,
    pub sky: SkySettings,
    pub sky_cdf: ArrayRef,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MeshRef {
    pub triangles: ArrayRef,
    pub vertices: ArrayRef,
    pub colors: ArrayRef,
    pub second_uvs: ArrayRef,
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
    /// Each as four bytes.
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
    pub links: ArrayRef,
    pub parents: ArrayRef,
    pub tree_slots: ArrayRef,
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
    pub pieces: ArrayRef,
    pub piece_starts: ArrayRef,
    pub previous_instances: ArrayRef,
    pub previous_lights: ArrayRef,
    pub tile_map: ArrayRef,
    /// The stamp, the frame before, and the most candidates.
    pub reservoir_history: Option<(u32, Frame, u32)>,
}

pub fn encode_onto(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("every length is known, and a vector has room")
}

/// In place of protocol buffers, which would need a second copy of each of the kernels' types.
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
