//! Array I/O for checkpoints: a 64-bit count, then that many little-endian elements.

use bytemuck::Pod;
use std::io::{self, Read, Write};

const _: () = assert!(cfg!(target_endian = "little"));

pub fn write_array<T: Pod>(writer: &mut dyn Write, array: &[T]) -> io::Result<()> {
    writer.write_all(&(array.len() as u64).to_le_bytes())?;
    writer.write_all(bytemuck::cast_slice(array))
}

fn read_length(reader: &mut dyn Read, is_valid: impl Fn(usize) -> bool) -> io::Result<usize> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes)?;
    let length = u64::from_le_bytes(bytes) as usize;
    if is_valid(length) { Ok(length) } else { Err(io::ErrorKind::InvalidData.into()) }
}

/// Fails unless the stored length is that of `array`.
pub fn read_array_into<T: Pod>(reader: &mut dyn Read, array: &mut [T]) -> io::Result<()> {
    read_length(reader, |length| length == array.len())?;
    reader.read_exact(bytemuck::cast_slice_mut(array))
}

pub fn read_array<T: Pod>(reader: &mut dyn Read, max_len: usize) -> io::Result<Vec<T>> {
    let mut array = vec![T::zeroed(); read_length(reader, |length| length <= max_len)?];
    reader.read_exact(bytemuck::cast_slice_mut(&mut array)).map(|()| array)
}
