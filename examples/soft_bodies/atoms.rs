//! A mass-spring simulation: atoms repel each other, and the springs that bond them snap when overstretched.

use nalgebra::{Rotation3, Vector3};
use std::collections::HashMap;

pub const RADIUS: f32 = 0.05;
pub const STEP: f32 = 1.0 / 600.0;
const SPACING: f32 = 2.0 * RADIUS;
const GRAVITY: f32 = 9.8;
/// The spring constant, for atoms of mass 1.
const STIFFNESS: f32 = 30_000.0;
const DAMPING: f32 = 25.0;
/// The fraction of its velocity that an atom on the floor loses in each step.
const FRICTION: f32 = 0.03;
/// Atoms of a new cube that are closer than this are bonded.
const BOND_RANGE: f32 = 1.5 * SPACING;
const NEIGHBOR_UPDATE_STEPS: u32 = 4;

type Vec3 = Vector3<f32>;

pub struct Atom {
    pub position: Vec3,
    velocity: Vec3,
    pub body: usize,
}

struct Bond {
    atoms: [usize; 2],
    rest_length: f32,
    max_length: f32,
}

#[derive(Default)]
pub struct Matter {
    pub atoms: Vec<Atom>,
    pub broken: usize,
    bonds: Vec<Bond>,
    neighbors: Vec<[usize; 2]>,
    bodies: usize,
    steps: u32,
}

impl Matter {
    /// Adds a cube of `side`³ atoms, whose bonds break when stretched by more than the fraction `max_strain`.
    pub fn add_cube(&mut self, side: usize, centre: [f32; 3], tilt: [f32; 3], max_strain: f32) {
        let first = self.atoms.len();
        let rotation = Rotation3::new(Vec3::from(tilt));
        for index in 0..side.pow(3) {
            let cell = Vector3::new(index % side, index / side % side, index / side / side).cast::<f32>();
            let position = Vec3::from(centre) + rotation * cell.add_scalar(-0.5 * (side - 1) as f32) * SPACING;
            self.atoms.push(Atom { position, velocity: Vec3::zeros(), body: self.bodies });
        }
        self.bodies += 1;
        for atoms @ [a, b] in self.pairs_within(BOND_RANGE).into_iter().filter(|pair| pair[0].min(pair[1]) >= first) {
            let rest_length = (self.atoms[a].position - self.atoms[b].position).norm();
            self.bonds.push(Bond { atoms, rest_length, max_length: rest_length * (1.0 + max_strain) });
        }
    }

    fn pairs_within(&self, distance: f32) -> Vec<[usize; 2]> {
        let mut cells = HashMap::<_, Vec<usize>>::new();
        let mut pairs = Vec::new();
        for (index, atom) in self.atoms.iter().enumerate() {
            // Cells are `2 * distance` wide, so only the eight around the nearest grid corner can hold a neighbour.
            let cell = atom.position / (2.0 * distance);
            let corner = cell.map(|coordinate| (coordinate - 0.5).floor() as i32);
            let around =
                (0..8).flat_map(|octant| cells.get(&(corner + Vector3::new(octant & 1, octant >> 1 & 1, octant >> 2))));
            let is_near = |&&other: &&usize| (self.atoms[other].position - atom.position).norm() < distance;
            pairs.extend(around.flatten().filter(is_near).map(|&other| [other, index]));
            cells.entry(cell.map(|coordinate| coordinate.floor() as i32)).or_default().push(index);
        }
        pairs
    }

    pub fn step(&mut self) {
        if self.steps.is_multiple_of(NEIGHBOR_UPDATE_STEPS) {
            self.neighbors = self.pairs_within(1.3 * SPACING);
        }
        let before = self.bonds.len();
        let atoms = &mut self.atoms;
        self.bonds.retain(|bond| spring(atoms, bond.atoms, bond.rest_length, bond.max_length));
        self.neighbors.iter().for_each(|&pair| _ = spring(atoms, pair, SPACING, SPACING));
        for Atom { position, velocity, .. } in atoms {
            velocity.y -= GRAVITY * STEP;
            if position.y < RADIUS {
                *velocity *= 1.0 - FRICTION;
                velocity.y += 3.0 * STIFFNESS * (RADIUS - position.y) * STEP;
            }
            *position += *velocity * STEP;
        }
        self.broken = self.broken + before - self.bonds.len();
        self.steps += 1;
    }
}

/// Applies a damped spring between two atoms. Returns false, and does nothing, if they are more than `max_length`
/// apart.
fn spring(atoms: &mut [Atom], [a, b]: [usize; 2], rest_length: f32, max_length: f32) -> bool {
    let offset = atoms[b].position - atoms[a].position;
    let length = offset.norm().max(1e-6);
    if length <= max_length {
        let separation_speed = (atoms[b].velocity - atoms[a].velocity).dot(&offset) / length;
        let impulse = offset * ((STIFFNESS * (length - rest_length) + DAMPING * separation_speed) * STEP / length);
        atoms[a].velocity += impulse;
        atoms[b].velocity -= impulse;
    }
    length <= max_length
}
