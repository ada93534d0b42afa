//! Interactive frames, whose film is on a GPU. `ci/test_cuda.py` runs this with faults injected.

use tandem::*;

const SIZE: [u32; 2] = [50, 36];

/// Counts the pixels in which some 8-bit channel differs by more than 2.
fn differing(first: &[u32], second: &[u32]) -> usize {
    let is_off = |(a, b): &(&u32, &u32)| a.to_le_bytes().iter().zip(b.to_le_bytes()).any(|(a, b)| a.abs_diff(b) > 2);
    first.iter().zip(second).filter(is_off).count()
}

fn blank() -> Vec<u32> {
    vec![0; (SIZE[0] * SIZE[1]) as usize]
}

/// Renders a static image accumulated over several frames, and then two pipelined frames.
fn render_frames(device: Device) -> [Vec<u32>; 3] {
    let mut scene = Scene::load("scenes/dusk.ron").unwrap();
    let frame = Frame::new(SIZE).samples(1);
    let mut renderer = Renderer::new(Options::new().device(device)).unwrap();
    let [mut still, mut first, mut second] = [blank(), blank(), blank()];
    while renderer.render(&mut scene, frame.clone(), Output::new(SIZE).packed(&mut still)).unwrap().samples < 4 {}
    for seed in [1, 2] {
        renderer.start(&mut scene, frame.clone().seed(seed)).unwrap();
    }
    for pixels in [&mut first, &mut second] {
        renderer.finish(Output::new(SIZE).packed(pixels)).unwrap();
    }
    for note in renderer.take_notes() {
        println!("note: {note}");
    }
    [still, first, second]
}

#[test]
#[ignore = "needs a CUDA driver"]
fn hybrid_frames_match_the_cpu() {
    for (hybrid, cpu_only) in render_frames(Device::Hybrid).iter().zip(render_frames(Device::Cpu)) {
        assert!(
            differing(hybrid, &cpu_only) < cpu_only.len() / 50 && differing(&cpu_only, &blank()) > cpu_only.len() / 2
        );
    }
}
