//! Tests of the BSDFs, the phase function and the random numbers.

mod materials;
mod numbers;
mod phase;
