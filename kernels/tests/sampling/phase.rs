//! Tests of the phase function.

use std::f32::consts::{PI, TAU};
use tandem_kernels::material::HenyeyGreenstein;
use tandem_kernels::math::{Mat3, dot, normalize, vec3};
use tandem_kernels::sampler::RandomStream;

#[test]
fn samples_follow_the_pdf_by_a_chi_square_test() {
    const SIDE: usize = 16;
    const STEPS: usize = 512;
    const SAMPLES: usize = 200_000;
    let direction = normalize(vec3(0.3, -0.5, 0.8));
    let mut random = RandomStream::new(1);
    for g in [-0.8, -0.3, 0.0, 1e-4, 0.5, 0.9] {
        let phase = HenyeyGreenstein { g };
        let mut counts = [[0.0; SIDE]; SIDE];
        let mut cosine_sum = 0.0;
        for _ in 0..SAMPLES {
            let sampled = phase.sample(direction, [random.next_f32(), random.next_f32()]);
            let local = Mat3::basis_around(direction).apply(sampled);
            let bin = |fraction: f32| ((fraction * SIDE as f32) as usize).min(SIDE - 1);
            counts[bin(0.5 * (local.z + 1.0))][bin((local.y.atan2(local.x) + PI) / TAU)] += 1.0;
            cosine_sum += f64::from(dot(sampled, direction));
        }
        let mut chi_square = 0.0;
        for (row, counts) in counts.iter().enumerate() {
            let cos = |step: usize| 2.0 * (row as f32 + (step as f32 + 0.5) / STEPS as f32) / SIDE as f32 - 1.0;
            let mean_pdf = (0..STEPS).map(|step| phase.evaluate(cos(step))).sum::<f32>() / STEPS as f32;
            let expected = SAMPLES as f32 * mean_pdf * 2.0 * TAU / (SIDE * SIDE) as f32;
            chi_square += counts.iter().map(|count| (count - expected).powi(2) / expected).sum::<f32>();
        }
        // With 255 degrees of freedom, one in a thousand exceeds this.
        assert!(chi_square < 330.5, "g = {g}: {chi_square}");
        assert!((cosine_sum / SAMPLES as f64 - f64::from(g)).abs() < 0.005, "g = {g}");
    }
}
