//! Tests of the program and the library, as one binary so that they are linked once. Those that are ignored need a CUDA
//! driver.

#[cfg(feature = "bake")]
mod bake;
mod checkpoints;
mod command_line;
mod common;
mod compositing;
mod descriptions;
mod edits;
mod guiding;
mod library;
mod light_transport;
mod parts;
mod post;
mod procedural;
mod raw_meshes;
mod safety;
mod screen;
mod scripting;
mod sequences;
mod stills;
mod uploads;
