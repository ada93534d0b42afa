//! Lays out the many small objects that one node can hold: scattered copies and mosaic tiles.

pub mod mosaic;
pub mod scatter;
