//! A real server in this process, and clients that do not behave.

use crate::blob::Compressed;
use crate::client::dial::Dialer;
use crate::client::pack::Packer;
use crate::server::{check, memory::Memory, scene::Scene, shelf::Shelf};
use crate::wire::*;
use crate::*;
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
use tandem_kernels::NONE;
use tandem_kernels::cache::{Probe, SIDE};
use tandem_kernels::frame::{Frame, Layer, Mode, TileSums};
use tandem_kernels::guide::{CELL, Cell, LOTTERY_WORDS, Split};
use tandem_kernels::instance::Shape;
use tandem_kernels::light::{Light, Source};
use tandem_kernels::math::{splat, vec3};
use tandem_kernels::texels::Piece;
use tandem_tiles::*;
use tandem_world::World;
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
const FIGURES: &str = r#"(60, 0, 0)),
    (shape: Rule(name: "pile"), position: (-2, 0.5, 0)), (shape: Torus(), material: "lamp", position: (0, 0, -2)),
    (shape: HeightField(noise: (cells: 3)), position: (2, 0, 1)), (shape: Blend(parts: [(shape: Box())]), position: (2, 0, -1)),
    (shape: Landscape(depth: 2, size: 1, materials: [(material: "floor")]), position: (-1, 0.3, 2))],
    rules: {"pile": (copies: [(shape: Box(), material: "lamp"), (shape: Rule(name: "pile"), position: (0, 1, 0), scale: (0.5, 0.5, 0.5))])},"#;

fn cpu() -> Box<dyn Tracer> {
    Box::new(CpuTracer::new(NonZeroUsize::MIN, InstructionSet::detect()).unwrap())
}

fn offering() -> Offering {
    let (open, log) = (Box::new(|| Ok(cpu())), Arc::new(|_: &str| {}));
    Offering {
        open,
        kernels: "k",
        token: Some(TOKEN.into()),
        identity: None,
        most_clients: 50,
        most_bytes: 64 << 20,
        log,
        after_client: || {},
    }
}

fn serve(offering: Offering) -> String {
    let server = Server::bind("127.0.0.1:0", offering).unwrap();
    let address = server.address.to_string();
    std::thread::spawn(|| server.run());
    address
}

fn access() -> Access {
    Access { kernels: "k", token: Some(TOKEN.into()), certificate: None }
}

fn connect(address: &str, access: &Access) -> Result<RemoteTracer, String> {
    let notify: Notify = Arc::new(|_| {});
    Ok(RemoteTracer::connect(&[address.into()], access, &notify).map_err(|error| error.0)?.remove(0))
}

fn job() -> Job {
    job_of(SCENE)
}

/// With every kind of aid.
fn job_of(scene: &str) -> Job {
    let mut world = World::parse("a.ron".as_ref(), scene, &mut Vec::new()).unwrap();
    let frame = Frame { mode: Mode::Cached, ..Frame::new(world.view([1, 1]).camera(), [20, 12], 3, 0) };
    let mut job = Job::new(&world.commit(), frame, &Stop::default());
    let cell = Cell { share: 0.0, brightness: 1.0, dark: 1.0, promise: 1.0, openness: 1.0 };
    job.aids.guide = GuideData {
        splits: [Split { axis: 0, at: 0.0, links: [CELL, CELL + 1] }].into(),
        cells: [cell; 2].into(),
        lotteries: [0; 2 * LOTTERY_WORDS as usize].into(),
    };
    let probe =
        Probe { position: splat(0.0), tightness: 1.0, normal: vec3(0.0, 1.0, 0.0), light: splat(1.0), padding: [0; 2] };
    let starts = (0..=SIDE * SIDE).map(|bucket| bucket / 256).collect();
    job.aids.cache = CacheData { probes: [probe].into(), starts, members: [0; 16].into() };
    let piece = |instance| Piece { corner: splat(0.2), sides: [splat(0.1); 2], instance, triangle: 1, share: 0.5 };
    job.aids.texels = TexelData { pieces: [0, 1, 3].map(piece).into(), starts: [0, 1, 3].into() };
    (job.aids.picks, job.aids.past) = ([1, 0].into(), job.snapshot.instances.clone());
    job
}

fn as_bake(job: Job) -> Job {
    Job { frame: Frame { effects: Frame::TEXELS, mode: Mode::Paths, ..job.frame }, ..job }.of_layer(Layer::Directional)
}

fn draw(tracer: &mut dyn Tracer, job: &Job) -> Result<Vec<(u32, TileSums)>, String> {
    tracer.start(job.clone()).map_err(|error| error.0)?;
    Ok(tracer.finish().map_err(|error| error.0)?.tiles.into_iter().map(|(number, sums)| (number, *sums)).collect())
}

#[track_caller]
fn assert_serves(address: &str, access: &Access) {
    let mut remote = connect(address, access).unwrap();
    for job in
        [Layer::Split, Layer::Surfaces, Layer::Depth].map(|it| job().of_layer(it)).into_iter().chain([as_bake(job())])
    {
        let [theirs, own] = [&mut remote as &mut dyn Tracer, &mut *cpu()].map(|it| draw(it, &job).unwrap());
        assert_eq!(theirs.len(), own.len());
        for (theirs, own) in theirs.iter().zip(&own) {
            let is_close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() < 2e-5 * b.abs();
            assert!(theirs.0 == own.0 && theirs.1.as_flattened().iter().zip(own.1.as_flattened()).all(is_close));
        }
    }
}

/// Sends these, and gives why the server has ended the call.
fn refusal<T: serde::Serialize + Send + Sync + 'static>(address: &str, messages: Vec<T>) -> String {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (asks, outgoing) = tokio::sync::mpsc::channel(messages.len());
        messages.into_iter().for_each(|message| assert!(asks.try_send(message).is_ok()));
        let mut answers = Dialer::new(address, access()).unwrap().call(outgoing).await.ok().unwrap();
        for _ in 0..100 {
            if let Err(status) = answers.message().await {
                return status.message().into();
            }
        }
        "none".into()
    })
}

#[test]
fn strangers_are_refused_and_the_server_lives_on() {
    let address = serve(offering());
    for (access, cause) in [
        (Access { token: None, ..access() }, "needs a token"),
        (Access { token: Some(format!("{TOKEN}!")), ..access() }, "the token is wrong"),
        (Access { kernels: "other", ..access() }, "speaks protocol 3-k, and the client 3-other"),
        (Access { certificate: Some(SelfSigned::new().unwrap().certificate.into()), ..access() }, "TLS has failed"),
    ] {
        let message = connect(&address, &access).err().unwrap();
        assert!(message.contains(cause), "{message}");
    }
    assert_serves(&address, &access());
}

#[test]
fn tls_takes_only_the_servers_own_certificate() {
    let [own, other] = [(); 2].map(|()| SelfSigned::new().unwrap());
    let address = serve(Offering { identity: Some(format!("{}{}", own.certificate, own.key).into()), ..offering() });
    assert_serves(&address, &access());
    assert!(
        connect(&address, &Access { certificate: Some(other.certificate.into()), ..access() })
            .err()
            .unwrap()
            .contains("certificate")
    );
    assert_serves(&address, &Access { certificate: Some(own.certificate.into()), ..access() });
}

/// Listens on loopback, and hands `talk` the TLS stream of the first client.
fn stranger<F: Future<Output = ()>>(
    talk: impl FnOnce(tokio_rustls::server::TlsStream<TcpStream>) -> F + Send + 'static,
) -> (String, std::thread::JoinHandle<()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let listen = move || {
        runtime.block_on(async {
            let (stream, _) = listener.accept().await.unwrap();
            talk(auth::tls::acceptor(None).unwrap().accept(stream).await.unwrap()).await;
        })
    };
    (address, std::thread::spawn(listen))
}

#[test]
fn an_impostor_that_echoes_the_proof_gets_neither_the_token_nor_the_scene() {
    let (address, impostor) = stranger(|mut client| async move {
        let mut proofs = vec![0; 32 * usize::from(client.read_u8().await.unwrap())];
        client.read_exact(&mut proofs).await.unwrap();
        assert!(!proofs.windows(8).any(|window| window == &TOKEN.as_bytes()[..8]));
        client.write_all(&[&[1], &proofs[..32]].concat()).await.unwrap();
        assert!(client.read_u8().await.is_err(), "the client has sent more");
    });
    assert!(connect(&address, &access()).err().unwrap().contains("cannot prove that it holds the token"));
    impostor.join().unwrap();
}

#[test]
fn an_empty_token_makes_no_server_trusted() {
    let (address, _) = stranger(|mut client| async move {
        let _ = auth::authenticate_client(&mut client, "").await;
    });
    assert!(
        connect(&address, &Access { token: Some(String::new()), ..access() })
            .err()
            .unwrap()
            .contains("the token is wrong")
    );
}

#[test]
fn a_man_in_the_middle_cannot_pass_a_proof_on() {
    let server = serve(offering());
    let (address, _) = stranger(|mut client| async move {
        let stream = TcpStream::connect(server).await.unwrap();
        let name = auth::tls::NAME.try_into().unwrap();
        let mut server = auth::tls::connector(None).unwrap().connect(name, stream).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    });
    assert!(connect(&address, &access()).err().unwrap().contains("the token is wrong"));
}

#[test]
fn silent_strangers_do_not_keep_a_client_out() {
    let address = serve(offering());
    let _strangers = Vec::from_iter((0..200).map(|_| std::net::TcpStream::connect(&address).unwrap()));
    assert_serves(&address, &access());
}

#[test]
fn only_loopback_does_without_a_token_and_a_short_one_is_none() {
    for (address, token, cause) in
        [("0.0.0.0:0", None, "needs a token"), ("127.0.0.1:0", Some("short".into()), "at least 16")]
    {
        assert!(Server::bind(address, Offering { token, ..offering() }).err().unwrap().0.contains(cause));
    }
}

#[test]
fn messages_memory_and_clients_are_limited() {
    let address = serve(offering());
    assert!(
        refusal(&address, vec![(1u8, serde_bytes::ByteBuf::from(vec![0; MOST_MESSAGE_BYTES]))]).contains("too large")
    );
    assert!(refusal(&address, vec![[0xffu8; 9]]).contains("makes no sense"));
    assert!(refusal(&address, vec![Ask::Blob(Compressed::of(&vec![0; 50 << 20]))]).contains("damaged or too large"));
    let mut packer = Packer::default();
    assert!(refusal(&address, vec![Ask::Scene(packer.scene(&job().snapshot).into())]).contains("a blob is missing"));
    assert!(refusal(&address, vec![Ask::Job(packer.job(0, &job()).into())]).contains("a job has come before it"));
    // One small chunk, named over and over.
    let (chunk, mut scene) = (vec![0; 1 << 20], packer.scene(&job().snapshot));
    let index = encode_onto(
        Vec::new(),
        &Index { len: 1 << 28, chunk_len: 1 << 16, chunks: vec![blob::Digest::of(&chunk); 1 << 12] },
    );
    scene.meshes = Some(blob::Digest::of(&index));
    let bomb = vec![Ask::Blob(Compressed::of(&chunk)), Ask::Blob(Compressed::of(&index)), Ask::Scene(scene.into())];
    assert!(refusal(&address, bomb).contains("--memory of 64 MiB"));
    assert_serves(&address, &access());

    let address = serve(Offering { most_clients: 1, ..offering() });
    let [first, second] = [(); 2].map(|()| connect(&address, &access()).unwrap());
    assert_eq!(second.reach(), Reach::Away("the server has its --clients of 1".into()));
    drop(first);
    assert!(
        (0..3000)
            .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)))
            .any(|_| !matches!(second.reach(), Reach::Away(_)))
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
    type Damage = fn(&mut Snapshot);
    let damages: [(Damage, &str); 10] = [
        (|it| first(&mut mesh(it).triangles).vertices[1] = 99, "names a vertex"),
        (|it| first(&mut mesh(it).vertices).position.x = f32::NAN, "too far out"),
        (|it| first(&mut it.instances).shape = Shape::Mesh(7), "a mesh is not there"),
        (|it| first(&mut it.instances).material = NONE, "a material is not there"),
        (|it| Arc::make_mut(&mut it.instances)[1].pose.position.y = f32::INFINITY, "a shape is too far out"),
        (|it| it.lights.places = Arc::default(), "not among the lights"),
        (|it| *first(&mut it.lights.links) = 0, "the light tree is broken"),
        (|it| first(&mut it.materials).mapped = 1 << 20, "wrong about its maps"),
        (|it| it.textures[it.sky.texture as usize].height += 1, "too few texels"),
        (|it| (*first(&mut it.lights.all), it.sky_totals) = (Light(Source::Sky), Arc::default()), "the sky's chances"),
    ];
    let address = serve(offering());
    for (damage, cause) in damages {
        let (mut job, mut remote) = (job(), connect(&address, &access()).unwrap());
        damage(Arc::get_mut(&mut job.snapshot).unwrap());
        let message = draw(&mut remote, &job).unwrap_err();
        assert!(message.starts_with("the scene is corrupt: ") && message.contains(cause), "{message}");
    }
    assert_serves(&address, &access());
}

/// The CPU checks each index that a GPU would not, so whatever passes the checks must not make it fail.
#[test]
fn whatever_passes_the_checks_can_be_traced() {
    let original = job_of(&SCENE.replace("(60, 0, 0))],", FIGURES));
    assert_eq!(original.snapshot.figures.len(), 4);
    let (mut random, mut tracer, mut passed) = (fastrand::Rng::with_seed(1), cpu(), 0);
    let mut packer = Packer::default();
    let messages = encode_onto(Vec::new(), &(packer.scene(&original.snapshot), packer.job(0, &original)));
    let mut blobs: Vec<_> = packer.fresh.into_iter().map(|blob| blob.1).chain([messages]).collect();
    // The sky has most of the bytes, and the fewest indices.
    let targets = Vec::from_iter((0..blobs.len()).filter(|&at| blobs[at].len() < 8000));
    let compressed = Vec::from_iter(blobs.iter().map(|blob| Compressed::of(blob)));
    for _ in 0..600 {
        let (before, target) = (blobs.clone(), targets[random.usize(..targets.len())]);
        let at = random.usize(..blobs[target].len());
        blobs[target][at] = [0, 1, 2, 7, 0x7f, 0xff, random.u8(..)][random.usize(..7)];
        // Each blob comes before those that name it.
        let mut renamed = Vec::new();
        for (blob, old) in blobs.iter_mut().zip(&before).skip(target) {
            for [old, new] in renamed
                .iter()
                .map(|names: &[Vec<u8>; 2]| names.each_ref())
                .filter(|_| blob.len() < 8000)
                .collect::<Vec<_>>()
            {
                while let Some(at) = blob.windows(old.len()).position(|window| window == old) {
                    blob[at..at + old.len()].copy_from_slice(new);
                }
            }
            renamed.extend(
                (blob != old).then(|| [old, &*blob].map(|bytes| encode_onto(Vec::new(), &blob::Digest::of(bytes)))),
            );
        }
        let mut shelf = Shelf::new(Memory::new(64 << 20));
        for ((blob, old), known) in blobs.iter().zip(&before).zip(&compressed) {
            shelf.add(if blob == old { known.clone() } else { Compressed::of(blob) }).unwrap();
        }
        if let Ok((scene, job)) = postcard::from_bytes::<(SceneRef, JobRef)>(blobs.last().unwrap())
            && let Ok((job, _)) =
                Scene::new(&scene, &mut shelf, None).and_then(|scene| scene.job(&job, &mut shelf, &Stop::default()))
        {
            passed += 1;
            [job.layer, Layer::Surfaces]
                .into_iter()
                .for_each(|layer| drop(draw(&mut *tracer, &job.clone().of_layer(layer)).unwrap()));
            let bake = as_bake(job);
            check::job(&bake).into_iter().for_each(|()| drop(draw(&mut *tracer, &bake).unwrap()));
        }
        blobs = before;
    }
    assert!((100..550).contains(&passed), "{passed}");
}

#[test]
fn only_what_has_changed_is_sent_again_and_what_is_gone_is_released() {
    let (mut packer, mut job) = (Packer::default(), job());
    let mut bytes_for = |snapshot: &Snapshot| {
        packer.scene(snapshot);
        (std::mem::take(&mut packer.fresh).iter().map(|blob| blob.1.len()).sum::<usize>(), packer.sweep().len())
    };
    assert!(bytes_for(&job.snapshot).0 > 10_000);
    assert_eq!(bytes_for(&job.snapshot), (0, 0));
    job.aids = AidData::default();
    Arc::make_mut(&mut Arc::get_mut(&mut job.snapshot).unwrap().instances)[1].pose.position.x += 1.0;
    assert!(matches!(bytes_for(&job.snapshot), (1..500, 2)));
}
