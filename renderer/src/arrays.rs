//! Arrays as checkpoints hold them: a 64-bit count, and that many little-endian elements.

use bytemuck::Pod;
use std::io::{self, Read, Write};

const _: () = assert!(cfg!(target_endian = "little"));

pub fn write_array<T: Pod>(out: &mut dyn Write, array: &[T]) -> io::Result<()> {
    out.write_all(&(array.len() as u64).to_le_bytes())?;
    out.write_all(bytemuck::cast_slice(array))
}

fn read_length(from: &mut dyn Read, fits: impl Fn(usize) -> bool) -> io::Result<usize> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes)?;
    Some(u64::from_le_bytes(bytes) as usize).filter(|&length| fits(length)).ok_or(io::ErrorKind::InvalidData.into())
}

pub fn fill_array<T: Pod>(from: &mut dyn Read, array: &mut [T]) -> io::Result<()> {
    read_length(from, |length| length == array.len())?;
    from.read_exact(bytemuck::cast_slice_mut(array))
}

pub fn read_array<T: Pod>(from: &mut dyn Read, most: usize) -> io::Result<Vec<T>> {
    let mut array = vec![T::zeroed(); read_length(from, |length| length <= most)?];
    from.read_exact(bytemuck::cast_slice_mut(&mut array)).map(|()| array)
}
