//! Tests of the sampler's stratification, the trigonometric approximations and the guiding field's octahedral map.

use std::collections::HashSet;
use std::f64::consts::TAU;
use tandem_kernels::math::{atan2, sin_cos_turns};
use tandem_kernels::sampler::{Sampler, to_unit_float};

#[test]
fn samples_are_stratified_in_every_elementary_interval() {
    for (pixel, dimension, first) in [(0, 0, 0), (17, 3, 256), (1 << 27, 1000, 1 << 20)] {
        let points: Vec<_> =
            (first..first + 256).map(|index| Sampler::new(5, pixel, index).get_2d_pair(dimension)).collect();
        for pair in [0, 2] {
            for x_bits in 0..=8 {
                let cell = |point: &[u32; 4]| {
                    (u64::from(point[pair]) >> (32 - x_bits), u64::from(point[pair + 1]) >> (24 + x_bits))
                };
                assert_eq!(points.iter().map(cell).collect::<HashSet<_>>().len(), 256);
            }
        }
        let strata_1d =
            (first..first + 256).map(|index| (256.0 * Sampler::new(5, pixel, index).get_1d(dimension)) as u32);
        assert_eq!(strata_1d.collect::<HashSet<_>>().len(), 256);
    }
}

#[test]
fn the_first_bounce_is_stratified_together_with_the_point_in_the_pixel() {
    for (pixel, pair) in [(0, 0), (17, 2), (1 << 27, 0)] {
        let point = |index| {
            let sampler = Sampler::new(5, pixel, index);
            let [x, y, ..] = sampler.get_2d_pair(0);
            [x, y, sampler.get_bounce_pair(1)[pair], sampler.get_bounce_pair(1)[pair + 1]]
        };
        for bits in [[2, 2, 2, 2], [4, 0, 0, 4], [0, 2, 6, 0], [0, 0, 3, 5]] {
            let cell = |index| [0, 1, 2, 3].map(|axis| u64::from(point(index)[axis]) >> (32 - bits[axis]));
            assert_eq!((256..512).map(cell).collect::<HashSet<_>>().len(), 256, "{bits:?}");
        }
    }
}

#[test]
fn dimensions_pixels_and_seeds_are_uncorrelated() {
    let columns = |index| {
        let sampler = Sampler::new(1, 2, index);
        let others = [
            sampler.get_2d_pair(2)[0],
            Sampler::new(1, 3, index).get_2d_pair(1)[0],
            Sampler::new(2, 2, index).get_2d_pair(1)[0],
        ];
        let all = sampler
            .get_2d_pair(1)
            .into_iter()
            .chain(others)
            .map(to_unit_float)
            .chain([sampler.get_1d(1), sampler.get_1d(2)]);
        all.map(|number| f64::from(number) - 0.5).collect::<Vec<_>>()
    };
    let rows: Vec<_> = (0..16_384).map(columns).collect();
    for a in 0..rows[0].len() {
        for b in 0..a {
            let correlation = 12.0 * rows.iter().map(|row| row[a] * row[b]).sum::<f64>() / rows.len() as f64;
            assert!(correlation.abs() < 0.035, "{a} with {b}: {correlation}");
        }
    }
}

#[test]
fn trigonometry_is_accurate_to_a_millionth() {
    for step in -3000..3000 {
        let turns = step as f32 / 1499.0;
        let (sin, cos) = (f64::from(turns) * TAU).sin_cos();
        let actual = sin_cos_turns(turns);
        assert!((f64::from(actual.0) - sin).abs() < 1e-6 && (f64::from(actual.1) - cos).abs() < 1e-6, "{turns}");
        assert!((f64::from(atan2(3.0 * sin as f32, 3.0 * cos as f32)) - sin.atan2(cos)).abs() < 1e-6, "{turns}");
    }
    assert_eq!(atan2(0.0, 0.0), 0.0);
}

#[test]
fn guiding_bins_tile_the_sphere() {
    use tandem_kernels::guiding::{BINS, TABLE_SIZE, bin_of, direction_in, pdf};
    let mut solid_angle = 0.0;
    for bin in 0..BINS {
        for step in 0..64u8 {
            let direction = direction_in(bin, [step % 8, step / 8].map(|index| (f32::from(index) + 0.5) / 8.0));
            assert_eq!(bin_of(direction), bin);
            solid_angle += 1.0 / f64::from(64.0 * pdf(TABLE_SIZE, direction));
        }
    }
    assert!((solid_angle / (4.0 * std::f64::consts::PI) - 1.0).abs() < 1e-3, "{solid_angle}");
}
