//! Tests of a real in-process server against misbehaving clients.

use crate::blob::Compressed;
use crate::client::dial::Dialer;
use crate::client::pack::Packer;
use crate::server::{blob_store::BlobStore, memory::MemoryBudget, scene::Scene};
use crate::wire::*;
use crate::*;
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
use tandem_kernels::NONE;
use tandem_kernels::frame::{Frame, Layer, Mode, TileSums};
use tandem_kernels::guiding::{GuidingCell, KdNode, LEAF_FLAG, WORDS_PER_CELL};
use tandem_kernels::instance::Shape;
use tandem_kernels::irradiance_cache::{GRID_SIZE, Probe};
use tandem_kernels::light::{Light, LightKind};
use tandem_kernels::math::{splat, vec3};
use tandem_kernels::texels::TexelPiece;
use tandem_tiles::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const TOKEN: &str = "a token for the tests";
const SCENE: &str = r#"Scene(camera: (position: (0, 2, 5), look_at: (0, 0, 0)), sky: Gradient(zenith: (9, 9, 9), horizon: (0, 0, 0)),
    textures: {"checks": Checker(colors: ((1, 1, 1), (0, 0, 0)))},
    materials: {"lamp": Emissive(radiance: (5, 5, 5)), "glass": Glass(), "floor": Principled(texture: "checks", bump_texture: "checks")},
    nodes: [(shape: Plane, material: "floor"), (shape: Sphere(radius: 0.7), material: "glass", position: (1, 1, 0)),
        (shape: Sphere(radius: 0.4), material: "lamp", position: (-1, 1, 0)),
        (shape: Quad(size: (1, 1), cells: (3, 3)), material: "lamp", position: (0, 0.5, 1), rotation: (60, 0, 0))],
    lights: [Sun(direction: (0, -1, 0), irradiance: (1, 1, 1), size: 3), Point(position: (0, 2, 0), intensity: (1, 1, 1))])"#;
const PROCEDURAL_NODES: &str = r#"(60, 0, 0)),
    (shape: Rule(name: "pile"), position: (-2, 0.5, 0)), (shape: Torus(), material: "lamp", position: (0, 0, -2)),
    (shape: HeightField(noise: (cells: 3)), position: (2, 0, 1)), (shape: Blend(parts: [(shape: Box())]), position: (2, 0, -1)),
    (shape: Landscape(depth: 2, size: 1, materials: [(material: "floor")]), position: (-1, 0.3, 2))],
    rules: {"pile": (copies: [(shape: Box(), material: "lamp"), (shape: Rule(name: "pile"), position: (0, 1, 0), scale: (0.5, 0.5, 0.5))])},"#;

fn cpu() -> Box<dyn Tracer> {
    Box::new(CpuTracer::new(NonZeroUsize::MIN, InstructionSet::detect()).unwrap())
}

fn config() -> ServerConfig {
    let open_tracer = Box::new(|| Ok(cpu()));
    let log = Arc::new(|_: &str| {});
    ServerConfig {
        open_tracer,
        kernel_hash: "k",
        token: Some(TOKEN.into()),
        identity: None,
        max_clients: 50,
        max_bytes: 64 << 20,
        log,
        after_client: || {},
    }
}

fn serve(config: ServerConfig) -> String {
    let server = Server::bind("127.0.0.1:0", config).unwrap();
    let address = server.address.to_string();
    std::thread::spawn(|| server.run());
    address
}

fn credentials() -> Credentials {
    Credentials { kernel_hash: "k", token: Some(TOKEN.into()), certificate: None }
}

fn connect(address: &str, credentials: &Credentials) -> Result<RemoteTracer, String> {
    let notify: Notify = Arc::new(|_| {});
    Ok(RemoteTracer::connect(&[address.into()], credentials, &notify).map_err(|error| error.0)?.remove(0))
}

fn job() -> Job {
    job_of(SCENE)
}

/// A job with every kind of resource.
fn job_of(scene: &str) -> Job {
    let mut world = tandem_formats::parse("a.ron".as_ref(), scene, &Default::default(), &mut Vec::new()).unwrap();
    let frame = Frame { mode: Mode::Cached, ..Frame::new(world.view([1, 1]).camera(), [20, 12], 3, 0) };
    let mut job = Job::new(&world.commit(), frame, &StopToken::default());
    let cell = GuidingCell {
        light_scale: 1.0,
        light_fraction: 0.0,
        guided_fraction: 0.0,
        radiance: 1.0,
        pixel_epsilon: 1.0,
        survival_scale: 1.0,
        shadow_ray_scale: 1.0,
    };
    job.resources.guiding = GuidingData {
        nodes: [KdNode { axis: 0, position: 0.0, children: [LEAF_FLAG, LEAF_FLAG + 1] }].into(),
        cells: [cell; 2].into(),
        direction_tables: [0; 2 * WORDS_PER_CELL as usize].into(),
    };
    let probe = Probe {
        position: splat(0.0),
        inv_radius: 1.0,
        normal: vec3(0.0, 1.0, 0.0),
        radiance: splat(1.0),
        padding: [0; 2],
    };
    let bucket_starts = (0..=GRID_SIZE * GRID_SIZE).map(|bucket| bucket / 256).collect();
    job.resources.irradiance_cache =
        IrradianceCacheData { probes: [probe].into(), bucket_starts, probe_indices: [0; 16].into() };
    let piece =
        |instance| TexelPiece { corner: splat(0.2), edges: [splat(0.1); 2], instance, triangle: 1, probability: 0.5 };
    job.resources.texels = TexelData { pieces: [0, 1, 3].map(piece).into(), piece_starts: [0, 1, 3].into() };
    job.resources.tile_map = [1, 0].into();
    job.resources.previous_pose.instances = job.snapshot.instances.clone();
    job
}

fn as_bake(job: Job) -> Job {
    Job { frame: Frame { effects: Frame::TEXELS, mode: Mode::Paths, ..job.frame }, ..job }
        .with_layer(Layer::Directional)
}

fn render(tracer: &mut dyn Tracer, job: &Job) -> Result<Vec<(u32, TileSums)>, String> {
    tracer.start(job.clone()).map_err(|error| error.0)?;
    Ok(tracer.finish().map_err(|error| error.0)?.tiles.into_iter().map(|(number, sums)| (number, *sums)).collect())
}

#[track_caller]
fn assert_serves(address: &str, credentials: &Credentials) {
    let mut remote = connect(address, credentials).unwrap();
    for job in [Layer::Split, Layer::GBuffer, Layer::Depth]
        .map(|aov| job().with_layer(aov))
        .into_iter()
        .chain([as_bake(job())])
    {
        let [remote_tiles, local_tiles] =
            [&mut remote as &mut dyn Tracer, &mut *cpu()].map(|tracer| render(tracer, &job).unwrap());
        assert_eq!(remote_tiles.len(), local_tiles.len());
        for (remote_tile, local_tile) in remote_tiles.iter().zip(&local_tiles) {
            let is_close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() < 2e-5 * b.abs();
            assert!(
                remote_tile.0 == local_tile.0
                    && remote_tile.1.as_flattened().iter().zip(local_tile.1.as_flattened()).all(is_close)
            );
        }
    }
}

/// Sends `messages`, and returns the error with which the server ends the call.
fn refusal<T: serde::Serialize + Send + Sync + 'static>(address: &str, messages: Vec<T>) -> String {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (requests, outgoing) = tokio::sync::mpsc::channel(messages.len());
        for message in messages {
            assert!(requests.try_send(message).is_ok());
        }
        let mut responses = Dialer::new(address, credentials()).unwrap().call(outgoing).await.ok().unwrap();
        for _ in 0..100 {
            if let Err(status) = responses.message().await {
                return status.message().into();
            }
        }
        "none".into()
    })
}

#[test]
fn bad_credentials_are_refused_and_the_server_survives() {
    let address = serve(config());
    for (credentials, cause) in [
        (Credentials { token: None, ..credentials() }, "needs a token"),
        (Credentials { token: Some(format!("{TOKEN}!")), ..credentials() }, "the token is wrong"),
        (Credentials { kernel_hash: "other", ..credentials() }, "speaks protocol 8-k, and the client 8-other"),
        (
            Credentials { certificate: Some(SelfSigned::new().unwrap().certificate.into()), ..credentials() },
            "TLS has failed",
        ),
    ] {
        let message = connect(&address, &credentials).err().unwrap();
        assert!(message.contains(cause), "{message}");
    }
    assert_serves(&address, &credentials());
}

#[test]
fn a_pinned_certificate_must_be_the_servers() {
    let [genuine, other] = [(); 2].map(|()| SelfSigned::new().unwrap());
    let address =
        serve(ServerConfig { identity: Some(format!("{}{}", genuine.certificate, genuine.key).into()), ..config() });
    assert_serves(&address, &credentials());
    assert!(
        connect(&address, &Credentials { certificate: Some(other.certificate.into()), ..credentials() })
            .err()
            .unwrap()
            .contains("certificate")
    );
    assert_serves(&address, &Credentials { certificate: Some(genuine.certificate.into()), ..credentials() });
}

/// Listens on loopback, and passes the first client's TLS stream to `handler`.
fn fake_server<F: Future<Output = ()>>(
    handler: impl FnOnce(tokio_rustls::server::TlsStream<TcpStream>) -> F + Send + 'static,
) -> (String, std::thread::JoinHandle<()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let listen = move || {
        runtime.block_on(async {
            let (stream, _) = listener.accept().await.unwrap();
            handler(auth::tls::acceptor(None).unwrap().accept(stream).await.unwrap()).await;
        })
    };
    (address, std::thread::spawn(listen))
}

#[test]
fn an_impostor_that_echoes_the_proof_gets_neither_the_token_nor_the_scene() {
    let (address, impostor) = fake_server(|mut client| async move {
        let mut proofs = vec![0; 32 * usize::from(client.read_u8().await.unwrap())];
        client.read_exact(&mut proofs).await.unwrap();
        assert!(!proofs.windows(8).any(|window| window == &TOKEN.as_bytes()[..8]));
        client.write_all(&[&[1], &proofs[..32]].concat()).await.unwrap();
        assert!(client.read_u8().await.is_err(), "the client has sent more");
    });
    assert!(connect(&address, &credentials()).err().unwrap().contains("cannot prove that it holds the token"));
    impostor.join().unwrap();
}

#[test]
fn an_empty_token_authenticates_no_server() {
    let (address, _) = fake_server(|mut client| async move {
        let _ = auth::authenticate_client(&mut client, "").await;
    });
    assert!(
        connect(&address, &Credentials { token: Some(String::new()), ..credentials() })
            .err()
            .unwrap()
            .contains("the token is wrong")
    );
}

#[test]
fn a_man_in_the_middle_cannot_relay_a_proof() {
    let server = serve(config());
    let (address, _) = fake_server(|mut client| async move {
        let stream = TcpStream::connect(server).await.unwrap();
        let name = auth::tls::NAME.try_into().unwrap();
        let mut server = auth::tls::connector(None).unwrap().connect(name, stream).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    });
    assert!(connect(&address, &credentials()).err().unwrap().contains("the token is wrong"));
}

#[test]
fn idle_connections_do_not_lock_a_client_out() {
    let address = serve(config());
    let _idle_connections = Vec::from_iter((0..200).map(|_| std::net::TcpStream::connect(&address).unwrap()));
    assert_serves(&address, &credentials());
}

#[test]
fn only_loopback_needs_no_token_and_short_tokens_are_rejected() {
    for (address, token, cause) in
        [("0.0.0.0:0", None, "needs a token"), ("127.0.0.1:0", Some("short".into()), "at least 16")]
    {
        assert!(Server::bind(address, ServerConfig { token, ..config() }).err().unwrap().0.contains(cause));
    }
}

#[test]
fn messages_memory_and_clients_are_limited() {
    let address = serve(config());
    assert!(
        refusal(&address, vec![(1u8, serde_bytes::ByteBuf::from(vec![0; MAX_MESSAGE_BYTES]))]).contains("too large")
    );
    assert!(refusal(&address, vec![[0xffu8; 9]]).contains("makes no sense"));
    assert!(
        refusal(&address, vec![ClientMessage::Blob(Compressed::of(&vec![0; 50 << 20]))])
            .contains("damaged or too large")
    );
    let mut packer = Packer::default();
    assert!(
        refusal(&address, vec![ClientMessage::Scene(packer.scene(&job().snapshot).into())])
            .contains("a blob is missing")
    );
    assert!(
        refusal(&address, vec![ClientMessage::Job(packer.job(0, &job()).into())]).contains("a job has come before it")
    );
    // A decompression bomb: an index that repeats one small chunk.
    let chunk = vec![0; 1 << 20];
    let mut scene = packer.scene(&job().snapshot);
    let index = encode_onto(
        Vec::new(),
        &ChunkIndex { len: 1 << 28, chunk_len: 1 << 16, chunks: vec![blob::Digest::of(&chunk); 1 << 12] },
    );
    scene.meshes = Some(blob::Digest::of(&index));
    let bomb = vec![
        ClientMessage::Blob(Compressed::of(&chunk)),
        ClientMessage::Blob(Compressed::of(&index)),
        ClientMessage::Scene(scene.into()),
    ];
    assert!(refusal(&address, bomb).contains("--memory of 64 MiB"));
    assert_serves(&address, &credentials());

    let address = serve(ServerConfig { max_clients: 1, ..config() });
    let [first, second] = [(); 2].map(|()| connect(&address, &credentials()).unwrap());
    assert_eq!(second.availability(), Availability::Unavailable("the server has its --clients of 1".into()));
    drop(first);
    assert!(
        (0..3000)
            .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)))
            .any(|_| !matches!(second.availability(), Availability::Unavailable(_)))
    );
}

#[test]
fn a_corrupt_scene_is_refused_with_its_cause() {
    fn first<T: Clone>(values: &mut Arc<[T]>) -> &mut T {
        &mut Arc::make_mut(values)[0]
    }
    fn mesh(snapshot: &mut Snapshot) -> &mut MeshData {
        Arc::make_mut(&mut snapshot.meshes[0])
    }
    type Corruption = fn(&mut Snapshot);
    let corruptions: [(Corruption, &str); 10] = [
        (|snapshot| first(&mut mesh(snapshot).triangles).vertices[1] = 99, "a vertex index"),
        (|snapshot| first(&mut mesh(snapshot).vertices).position.x = f32::NAN, "too far out"),
        (|snapshot| first(&mut snapshot.instances).shape = Shape::Mesh(7), "a mesh index"),
        (|snapshot| first(&mut snapshot.instances).material = NONE, "a material index"),
        (
            |snapshot| Arc::make_mut(&mut snapshot.instances)[1].transform.position.y = f32::INFINITY,
            "a shape is too far out",
        ),
        (|snapshot| snapshot.lights.tree_slots = Arc::default(), "not among the lights"),
        (|snapshot| *first(&mut snapshot.lights.children) = 0, "the light tree is malformed"),
        (|snapshot| first(&mut snapshot.materials).mapped = 1 << 20, "do not match its maps"),
        (|snapshot| snapshot.textures[snapshot.sky.texture as usize].height += 1, "too few texels"),
        (
            |snapshot| {
                *first(&mut snapshot.lights.all) = Light(LightKind::Sky);
                snapshot.sky_cdf = Arc::default();
            },
            "the sky's CDF",
        ),
    ];
    let address = serve(config());
    for (corrupt, cause) in corruptions {
        let mut job = job();
        let mut remote = connect(&address, &credentials()).unwrap();
        corrupt(Arc::get_mut(&mut job.snapshot).unwrap());
        let message = render(&mut remote, &job).unwrap_err();
        assert!(message.starts_with("the scene is corrupt: ") && message.contains(cause), "{message}");
    }
    assert_serves(&address, &credentials());
}

#[test]
fn cached_validation_notices_a_mesh_or_sky_that_changes_in_place() {
    let mut snapshot = Arc::into_inner(job().snapshot).unwrap();
    let mut cache = ValidationCache::default();
    assert_eq!(snapshot.validate(&mut cache), Ok(()));
    let first = std::mem::replace(&mut Arc::make_mut(&mut snapshot.sky_cdf)[0], 1);
    assert_eq!(snapshot.validate(&mut cache), Err(Invalid("the sky's CDF is malformed")));
    Arc::make_mut(&mut snapshot.sky_cdf)[0] = first;
    assert_eq!(snapshot.validate(&mut cache), Ok(()));
    Arc::make_mut(&mut Arc::make_mut(&mut snapshot.meshes[0]).triangles)[0].vertices[0] = 99;
    assert_eq!(snapshot.validate(&mut cache), Err(Invalid("a vertex index is out of range")));
}

/// The CPU bounds-checks every index that a GPU would not, so input that passes validation must not make it fail.
#[test]
fn fuzzed_input_that_passes_validation_can_be_traced() {
    let original = job_of(&SCENE.replace("(60, 0, 0))],", PROCEDURAL_NODES));
    assert_eq!(original.snapshot.procedurals.len(), 4);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tracer = cpu();
    let mut passed = 0;
    let mut packer = Packer::default();
    let messages = encode_onto(Vec::new(), &(packer.scene(&original.snapshot), packer.job(0, &original)));
    let mut blobs: Vec<_> = packer.unsent.into_iter().map(|blob| blob.1).chain([messages]).collect();
    // Skip the sky's blobs, which have most of the bytes and the fewest indices.
    let targets = Vec::from_iter((0..blobs.len()).filter(|&index| blobs[index].len() < 8000));
    let compressed = Vec::from_iter(blobs.iter().map(|blob| Compressed::of(blob)));
    for _ in 0..600 {
        let before = blobs.clone();
        let target = targets[rng.usize(..targets.len())];
        let index = rng.usize(..blobs[target].len());
        blobs[target][index] = [0, 1, 2, 7, 0x7f, 0xff, rng.u8(..)][rng.usize(..7)];
        // Propagate the changed digest. Each blob comes before those that refer to it.
        let mut renamed: Vec<[Vec<u8>; 2]> = Vec::new();
        for (blob, old) in blobs.iter_mut().zip(&before).skip(target) {
            if blob.len() < 8000 {
                for [old, new] in &renamed {
                    while let Some(index) = blob.windows(old.len()).position(|window| window == old) {
                        blob[index..index + old.len()].copy_from_slice(new);
                    }
                }
            }
            if blob != old {
                renamed.push([old, &*blob].map(|bytes| encode_onto(Vec::new(), &blob::Digest::of(bytes))));
            }
        }
        let mut store = BlobStore::new(MemoryBudget::new(64 << 20));
        for ((blob, old), original_blob) in blobs.iter().zip(&before).zip(&compressed) {
            store.add(if blob == old { original_blob.clone() } else { Compressed::of(blob) }).unwrap();
        }
        if let Ok((scene, job)) = postcard::from_bytes::<(SceneRef, JobRef)>(blobs.last().unwrap())
            && let Ok((job, _)) = Scene::new(&scene, &mut store, None)
                .and_then(|scene| scene.job(&job, &mut store, &StopToken::default()))
        {
            passed += 1;
            for aov in [job.layer, Layer::GBuffer] {
                render(&mut *tracer, &job.clone().with_layer(aov)).unwrap();
            }
            let bake = as_bake(job);
            if bake.validate().is_ok() {
                render(&mut *tracer, &bake).unwrap();
            }
        }
        blobs = before;
    }
    assert!((100..550).contains(&passed), "{passed}");
}

#[test]
fn only_changed_blobs_are_resent_and_dropped_ones_are_released() {
    let mut packer = Packer::default();
    let mut job = job();
    let mut bytes_for = |snapshot: &Snapshot| {
        packer.scene(snapshot);
        (
            std::mem::take(&mut packer.unsent).iter().map(|blob| blob.1.len()).sum::<usize>(),
            packer.collect_garbage().len(),
        )
    };
    assert!(bytes_for(&job.snapshot).0 > 10_000);
    assert_eq!(bytes_for(&job.snapshot), (0, 0));
    job.resources = JobResourceData::default();
    Arc::make_mut(&mut Arc::get_mut(&mut job.snapshot).unwrap().instances)[1].transform.position.x += 1.0;
    assert!(matches!(bytes_for(&job.snapshot), (1..500, 2)));
}
