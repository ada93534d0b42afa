//! Tests of the BSDFs and the random numbers.

mod materials;
mod numbers;
