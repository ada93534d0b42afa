//! BSDF tests: chi-square of sampling against the pdf, reciprocity, energy conservation and Fresnel.

use fastrand::Rng;
use std::f64::consts::{PI, TAU};
use tandem_kernels::material::*;
use tandem_kernels::math::{Vec3, splat, vec3};

const THETA_BINS: usize = 16;
const PHI_BINS: usize = 16;
const SAMPLES: usize = 100_000;

fn gold(roughness: f32) -> Bsdf {
    Bsdf::Metal(Metal { eta: vec3(0.14, 0.37, 1.44), k: vec3(3.98, 2.39, 1.6), ggx: Ggx::with_roughness(roughness) })
}

fn glass(ior: f32, roughness: f32) -> Bsdf {
    Bsdf::Glass(Glass { ior, tint: splat(1.0), far_media: MediumStack::AIR, ggx: Ggx::with_roughness(roughness) })
}

fn white() -> Bsdf {
    Bsdf::Diffuse(Diffuse { color: splat(1.0) })
}

fn principled(color: f32, metallic: f32, roughness: f32, f0: f32) -> Bsdf {
    Bsdf::Principled(Principled { color: splat(color), metallic, ggx: Ggx::with_roughness(roughness), f0 })
}

fn rough_materials() -> [Bsdf; 12] {
    let tinted =
        Glass { ior: 1.3, tint: vec3(0.9, 0.5, 0.1), far_media: MediumStack::AIR, ggx: Ggx::with_roughness(0.7) };
    [
        principled(0.8, 0.0, 0.4, 0.04),
        principled(0.02, 0.0, 0.6, 0.1),
        principled(0.7, 0.5, 0.5, 0.04),
        principled(0.9, 1.0, 0.8, 0.0),
        Bsdf::Glass(tinted),
        white(),
        gold(0.4),
        gold(0.7),
        gold(1.0),
        glass(1.5, 0.6),
        glass(1.0 / 1.5, 0.6),
        glass(2.4, 1.0),
    ]
}

fn direction(polar: f64, azimuth: f64) -> Vec3 {
    vec3((polar.sin() * azimuth.cos()) as f32, (polar.sin() * azimuth.sin()) as f32, polar.cos() as f32)
}

fn views() -> [Vec3; 3] {
    [direction(0.0, 0.0), direction(0.7, 1.0), direction(1.4, 4.0)]
}

fn samples(bsdf: Bsdf, wo: Vec3) -> impl Iterator<Item = BsdfSample> {
    let mut rng = Rng::with_seed(1);
    (0..SAMPLES).filter_map(move |_| bsdf.sample(wo, [rng.f32(), rng.f32()], || rng.f32()))
}

/// The sample count that the pdf predicts for each cell of the sphere, by the midpoint rule.
fn expected_counts(bsdf: Bsdf, wo: Vec3) -> Vec<f64> {
    const STEPS: usize = 32;
    let mut counts = vec![0.0; THETA_BINS * PHI_BINS];
    let polar_step = PI / (THETA_BINS * STEPS) as f64;
    let azimuth_step = TAU / (PHI_BINS * STEPS) as f64;
    for row in 0..THETA_BINS * STEPS {
        let polar = (row as f64 + 0.5) * polar_step;
        for column in 0..PHI_BINS * STEPS {
            let wi = direction(polar, (column as f64 + 0.5) * azimuth_step);
            let pdf = bsdf.evaluate(wo, wi).map_or(0.0, |eval| eval.pdf);
            counts[row / STEPS * PHI_BINS + column / STEPS] +=
                f64::from(pdf) * polar.sin() * polar_step * azimuth_step * SAMPLES as f64;
        }
    }
    counts
}

/// Pearson's statistic, in standard deviations above its mean.
fn chi_square(sampled: Bsdf, evaluated: Bsdf, wo: Vec3) -> f64 {
    let mut observed = vec![0.0; THETA_BINS * PHI_BINS];
    for BsdfSample { wi, .. } in samples(sampled, wo) {
        let band = (f64::from(wi.z).clamp(-1.0, 1.0).acos() / PI * THETA_BINS as f64) as usize;
        let sector = (f64::from(wi.y.atan2(wi.x)).rem_euclid(TAU) / TAU * PHI_BINS as f64) as usize;
        observed[band.min(THETA_BINS - 1) * PHI_BINS + sector.min(PHI_BINS - 1)] += 1.0;
    }
    // Cells that expect fewer than five samples are pooled.
    let (mut cells, sparse): (Vec<_>, Vec<_>) =
        observed.into_iter().zip(expected_counts(evaluated, wo)).partition(|cell| cell.1 >= 5.0);
    cells.push(sparse.iter().fold((5.0, 5.0), |pool, cell| (pool.0 + cell.0, pool.1 + cell.1)));
    let statistic: f64 = cells.iter().map(|(observed, expected)| (observed - expected).powi(2) / expected).sum();
    (statistic - cells.len() as f64) / (2.0 * cells.len() as f64).sqrt()
}

#[test]
fn sampled_directions_match_the_pdf() {
    for bsdf in rough_materials() {
        for wo in views() {
            let deviations = chi_square(bsdf, bsdf, wo);
            assert!(deviations < 4.0, "{bsdf:?} from {wo:?}: {deviations}");
        }
    }
}

#[test]
fn chi_square_test_detects_a_slightly_wrong_pdf() {
    assert!(chi_square(gold(0.4), gold(0.41), views()[1]) > 4.0);
}

#[test]
fn sample_is_consistent_with_evaluate() {
    for bsdf in rough_materials() {
        for wo in views() {
            for sample in samples(bsdf, wo).take(2000).filter(|sample| sample.pdf > 1e-3) {
                let eval = bsdf.evaluate(wo, sample.wi).unwrap();
                assert!((sample.wi.dot(&sample.wi) - 1.0).abs() < 1e-4);
                assert!((eval.pdf / sample.pdf - 1.0).abs() < 0.02, "{bsdf:?}: {sample:?} but {eval:?}");
                assert!((eval.value / eval.pdf - sample.weight).iter().all(|error| error.abs() < 1e-3));
            }
        }
    }
}

#[test]
fn reflection_is_reciprocal() {
    let [_, a, b] = views();
    for bsdf in rough_materials() {
        let forward = bsdf.evaluate(a, b).unwrap().value / b.z;
        let backward = bsdf.evaluate(b, a).unwrap().value / a.z;
        assert!((forward.x / backward.x - 1.0).abs() < 1e-3, "{bsdf:?}");
    }
}

/// Directional albedo in the red channel. The `1 / eta^2` of refraction is undone, so that this measures power.
fn albedo(bsdf: Bsdf, wo: Vec3) -> f64 {
    let power = |sample: BsdfSample| match bsdf {
        Bsdf::Glass(glass) if sample.wi.z < 0.0 => sample.weight.x * glass.ior * glass.ior,
        _ => sample.weight.x,
    };
    samples(bsdf, wo).map(|sample| f64::from(power(sample))).sum::<f64>() / SAMPLES as f64
}

#[test]
fn lossless_materials_conserve_energy() {
    let perfect = Bsdf::Metal(Metal { eta: splat(0.0), k: splat(3.0), ggx: Ggx::with_roughness(0.0) });
    for bsdf in [
        white(),
        Bsdf::Mirror(Mirror { color: splat(1.0) }),
        perfect,
        glass(1.5, 0.0),
        glass(0.7, 0.0),
        glass(1.0, 0.5),
    ] {
        for wo in views() {
            assert!((albedo(bsdf, wo) - 1.0).abs() < 1e-4, "{bsdf:?} from {wo:?}");
        }
    }
}

#[test]
fn rough_materials_lose_only_masked_energy() {
    for (roughness, min_albedo) in [(0.02, 0.95), (0.3, 0.85), (1.0, 0.25)] {
        for bsdf in [gold(roughness), glass(1.5, roughness), glass(1.0 / 1.5, roughness)] {
            for wo in views() {
                assert!((min_albedo..1.0001).contains(&albedo(bsdf, wo)), "{bsdf:?} from {wo:?}: {}", albedo(bsdf, wo));
            }
        }
    }
    assert_eq!(albedo(Bsdf::Black, views()[0]), 0.0);
}

#[test]
fn white_principled_dielectric_conserves_energy() {
    for roughness in [0.0, 0.1, 0.3, 0.6, 1.0] {
        for f0 in [0.0, 0.04, 0.17] {
            for wo in views() {
                let reflected = albedo(principled(1.0, 0.0, roughness, f0), wo);
                assert!((reflected - 1.0).abs() < 0.015, "{roughness}, {f0} from {wo:?}: {reflected}");
                assert!(albedo(principled(1.0, 0.5, roughness, f0), wo) < 1.01);
            }
        }
    }
    assert!((albedo(principled(0.0, 0.0, 0.0, 0.04), views()[0]) - 0.04).abs() < 1e-3);
    assert!((albedo(principled(0.6, 1.0, 0.0, 0.04), views()[0]) - 0.6).abs() < 1e-3);
}

#[test]
fn fresnel_matches_the_closed_forms() {
    let normal_reflectance = ((0.14f64 - 1.0).powi(2) + 3.98f64.powi(2)) / ((0.14f64 + 1.0).powi(2) + 3.98f64.powi(2));
    assert!((albedo(gold(0.0), views()[0]) - normal_reflectance).abs() < 1e-5);

    let reflected = |bsdf, wo| samples(bsdf, wo).filter(|sample| sample.wi.z > 0.0).count() as f64 / SAMPLES as f64;
    assert!((reflected(glass(1.5, 0.0), views()[0]) - 0.04).abs() < 2e-3);
    assert_eq!(reflected(glass(1.0 / 1.5, 0.0), direction(0.75, 0.0)), 1.0, "beyond the critical angle");
    // At Brewster's angle only one polarisation reflects. A metal with no extinction is a dielectric.
    let brewster = direction(1.5f64.atan(), 0.0);
    let expected = 0.5 * (1.25f64 / 3.25).powi(2);
    assert!((reflected(glass(1.5, 0.0), brewster) - expected).abs() < 3e-3);
    let clear = Bsdf::Metal(Metal { eta: splat(1.5), k: splat(0.0), ggx: Ggx::with_roughness(0.0) });
    assert!((albedo(clear, brewster) - expected).abs() < 1e-5);
}
