//! Scalar fields in a volume: a grid or a procedural pattern, and the majorants along a ray through it.

use super::grid::{Brick, Grid};
use crate::NONE;
use crate::math::*;
use crate::texture::{Format, Pattern, Texture, Textures};

/// A grid or a pattern, placed in a volume.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Field {
    /// [`NONE`] for a field that is 1 everywhere.
    pub texture: u32,
    /// A grid's is 0.
    pub min: f32,
    pub max: f32,
    /// A rough estimate, which only guides sampling.
    pub mean: f32,
    /// From an offset to the instance's origin, in world space, to the texture's space. A grid's unit is a brick.
    pub to_texture: Mat3,
    pub offset: Vec3,
}

impl Field {
    pub const ONE: Self =
        Self { texture: NONE, min: 1.0, max: 1.0, mean: 1.0, to_texture: Mat3([splat(0.0); 3]), offset: splat(0.0) };

    #[inline(always)]
    pub fn is_even(&self) -> bool {
        self.texture == NONE
    }

    /// By selects, since choosing between two references would move both to a GPU's local memory.
    #[inline(always)]
    pub(super) fn select(condition: bool, first: Self, second: Self) -> Self {
        let row = |index: usize| select(condition, first.to_texture.0[index], second.to_texture.0[index]);
        Self {
            texture: if condition { first.texture } else { second.texture },
            min: if condition { first.min } else { second.min },
            max: if condition { first.max } else { second.max },
            mean: if condition { first.mean } else { second.mean },
            to_texture: Mat3([row(0), row(1), row(2)]),
            offset: select(condition, first.offset, second.offset),
        }
    }

    /// The field along a ray, whose origin is relative to the instance's. The field must not be even.
    #[inline(always)]
    pub(crate) fn along<'a>(&self, textures: &Textures<'a>, origin: Vec3, direction: Vec3) -> FieldAlongRay<'a> {
        FieldAlongRay {
            texture: textures.all.get(self.texture),
            offset: 0.0,
            max: self.max,
            origin: self.to_texture.apply(origin) + self.offset,
            direction: self.to_texture.apply(direction),
        }
    }
}

#[derive(Clone, Copy)]
pub struct FieldAlongRay<'a> {
    texture: Texture<'a>,
    /// Subtracted from a pattern's values.
    offset: f32,
    max: f32,
    origin: Vec3,
    direction: Vec3,
}

/// A part of a ray that has one majorant: a brick of a grid, or all of a pattern.
#[derive(Clone, Copy)]
pub struct Cell {
    corner: Vec3,
    brick: Option<Brick>,
    pub majorant: f32,
    /// The distance at which the ray leaves it.
    pub end: f32,
}

#[inline(always)]
fn floor_each(point: Vec3) -> Vec3 {
    vec3(floor(point.x), floor(point.y), floor(point.z))
}

impl FieldAlongRay<'_> {
    #[inline(always)]
    pub fn is_grid(&self) -> bool {
        self.texture.format == Format::Grid
    }

    /// What is left of it after subtracting its [`Field::min`].
    #[inline(always)]
    pub fn above(self, min: f32) -> Self {
        Self { offset: min, max: self.max - min, ..self }
    }

    #[inline(always)]
    fn grid(&self) -> Grid<'_> {
        Grid(self.texture.words)
    }

    /// How many bricks, or units of a pattern, the ray crosses per unit of distance.
    #[inline(always)]
    pub fn frequency(&self) -> f32 {
        sqrt(dot(self.direction, self.direction))
    }

    #[inline(always)]
    fn point(&self, t: f32) -> Vec3 {
        scale_add(self.direction, t, self.origin)
    }

    /// Narrows a range of distances to where the field may be above 0. The result may be empty.
    #[inline(always)]
    pub fn clip(&self, [start, end]: [f32; 2]) -> [f32; 2] {
        if !self.is_grid() {
            return [start, end];
        }
        let [enter, exit] = slab_distances(splat(0.0), self.grid().size(), self.origin, self.direction);
        [max(start, enter), min(end, exit)]
    }

    #[inline(always)]
    pub fn value(&self, t: f32) -> f32 {
        let point = self.point(t);
        let is_outside = self.is_grid() && min_component(vec_min(point, self.grid().size() - point)) <= 0.0;
        let cell = self.cell_at(t);
        if is_outside || cell.majorant == 0.0 { 0.0 } else { cell.majorant * self.fraction_in(&cell, t) }
    }

    /// The value at a distance within `cell`, over that one's majorant.
    #[inline(always)]
    pub fn fraction_in(&self, cell: &Cell, t: f32) -> f32 {
        match cell.brick {
            Some(brick) => self.grid().fraction_in(brick, self.point(t) - cell.corner),
            None => min(div(Pattern::color_at(&self.texture, self.point(t)).x - self.offset, self.max), 1.0),
        }
    }

    /// `t` must be within the [clipped](Self::clip) range.
    #[inline(always)]
    pub fn cell_at(&self, t: f32) -> Cell {
        if !self.is_grid() {
            return Cell { corner: splat(0.0), brick: None, majorant: self.max, end: f32::MAX };
        }
        let last = self.grid().size() - splat(1.0);
        self.brick_cell(vec_min(vec_max(floor_each(self.point(t)), splat(0.0)), last))
    }

    /// The next cell of a grid: a step of Amanatides and Woo's DDA.
    #[inline(always)]
    pub fn next_cell(&self, cell: &Cell) -> Cell {
        let exits = self.exits(cell.corner);
        let step = |axis: usize| if exits[axis] <= cell.end { 1f32.copysign(self.direction[axis]) } else { 0.0 };
        self.brick_cell(cell.corner + vec3(step(0), step(1), step(2)))
    }

    /// The distances to a brick's far face on each axis.
    #[inline(always)]
    fn exits(&self, corner: Vec3) -> Vec3 {
        let far = |axis: usize| f32::from(self.direction[axis].is_sign_positive());
        mul(corner + vec3(far(0), far(1), far(2)) - self.origin, safe_inverse(self.direction))
    }

    #[inline(always)]
    fn brick_cell(&self, corner: Vec3) -> Cell {
        let brick = self.grid().brick(corner);
        Cell { corner, brick: Some(brick), majorant: brick.majorant, end: min_component(self.exits(corner)) }
    }
}

/// The value of a field at distance `t`, where `None` stands for an even one.
#[inline(always)]
pub fn value_or_one(field: Option<FieldAlongRay>, t: f32) -> f32 {
    match field {
        Some(field) => field.value(t),
        None => 1.0,
    }
}
