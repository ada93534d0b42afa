//! Buffers, and the numbers that accessors pick out of them.

use super::{Outcome, get, valid};
use crate::finder::Finder;
use crate::memory::MemoryBudget;
use crate::problem::quoted;
use crate::{Problem, Store, files, limits};
use base64::Engine;
use gltf::json::accessor::{Accessor, ComponentType};
use gltf::json::buffer::View;
use gltf::json::validation::USize64;
use gltf::json::{Index, Root};
use std::borrow::Cow;
use std::cell::Cell;
use std::path::{Path, PathBuf};

/// Accessors may overlap or have no data, so a small file could ask for any amount. In all they may give so many numbers,
/// and so many more for each byte of the buffers.
const FREE_NUMBERS: u64 = 1 << 24;
const NUMBERS_EACH_BYTE: u64 = 64;
/// A number is decoded, and copied into a mesh.
const BYTES_PER_NUMBER: u64 = 8;

pub struct Buffers<'a> {
    root: &'a Root,
    all: Vec<Cow<'a, [u8]>>,
    allowance: Cell<u64>,
    memory: &'a MemoryBudget,
    /// Bytes that reading this model has taken so far.
    held: Cell<u64>,
}

pub enum Target {
    Bytes(Vec<u8>),
    File(Option<PathBuf>),
}

pub fn resolve(model: &Path, uri: &str, finder: &Finder) -> Outcome<Target> {
    if uri.starts_with("data:") {
        let (_, data) = uri.split_once(";base64,").ok_or("a data URI is not in base64")?;
        let decoded = base64::prelude::BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('='));
        return decoded.map(Target::Bytes).map_err(|error| format!("a data URI is broken: {error}"));
    }
    Ok(Target::File(find_file(model, uri, finder)))
}

pub fn find_file(model: &Path, uri: &str, finder: &Finder) -> Option<PathBuf> {
    // Some exporters leave a name as it is.
    let find = |name: &str| finder.find_exported(files::folder_of(model), name);
    find(&percent_encoding::percent_decode_str(uri).decode_utf8_lossy()).or_else(|| find(uri))
}

impl<'a> Buffers<'a> {
    pub fn read(
        path: &Path,
        root: &'a Root,
        mut blob: Option<Cow<'a, [u8]>>,
        read: &mut Vec<PathBuf>,
        store: &'a Store,
        mut held: u64,
    ) -> Result<Self, Problem> {
        let mut all = Vec::new();
        for (index, buffer) in root.buffers.iter().enumerate() {
            let fault = |why: String| Problem::in_file(path, format!("buffer {index}: {why}"));
            all.push(match buffer.uri.as_deref().map(|uri| (uri, resolve(path, uri, &store.finder))) {
                None => blob.take().unwrap_or_default(),
                Some((_, Ok(Target::Bytes(bytes)))) => bytes.into(),
                Some((_, Ok(Target::File(Some(file))))) => {
                    held += files::size(&file).min(limits::FILE_BYTES);
                    store.memory.check(held, "this buffer").map_err(fault)?;
                    files::read(read.push_mut(file))?.into()
                }
                Some((uri, Ok(Target::File(None)))) => return Err(fault(format!("cannot find {}", quoted(uri)))),
                Some((_, Err(why))) => return Err(fault(why)),
            });
        }
        let bytes: u64 = all.iter().map(|buffer: &Cow<[u8]>| buffer.len() as u64).sum();
        let allowance = Cell::new(FREE_NUMBERS + NUMBERS_EACH_BYTE * bytes);
        Ok(Self { root, all, allowance, memory: &store.memory, held: Cell::new(held) })
    }

    /// Its bytes, and its stride.
    pub fn view(&self, index: Index<View>) -> Outcome<(&[u8], Option<usize>)> {
        let view = get(&self.root.buffer_views, index, "buffer view")?;
        let buffer = self.all.get(view.buffer.value()).ok_or_else(|| format!("there is no buffer {}", view.buffer))?;
        let rest = buffer.get(view.byte_offset.unwrap_or_default().0 as usize..);
        let bytes = rest.and_then(|rest| rest.get(..view.byte_length.0 as usize));
        Ok((
            bytes.ok_or_else(|| format!("buffer view {index} runs past the end of its buffer"))?,
            view.byte_stride.map(|it| it.0),
        ))
    }

    pub fn spend(&self, numbers: u64) -> Outcome {
        let left = self.allowance.get().checked_sub(numbers);
        self.allowance.set(left.ok_or("it asks for far more data than the file holds")?);
        self.hold(BYTES_PER_NUMBER * numbers)
    }

    /// Checks that so many more bytes fit the memory budget.
    pub fn hold(&self, bytes: u64) -> Outcome {
        self.held.set(self.held.get() + bytes);
        self.memory.check(self.held.get(), "this data")
    }

    /// Hands `visit` each number of `count` elements, with its place among them all.
    fn scan(
        &self,
        (view, offset): (Index<View>, USize64),
        kind: ComponentType,
        [count, width]: [usize; 2],
        mut visit: impl FnMut(usize, f64),
    ) -> Outcome {
        let ((bytes, stride), size) = (self.view(view)?, kind.size());
        let stride = stride.unwrap_or(0).max(width * size);
        for element in 0..count {
            let start = (offset.0 as usize).saturating_add(element.saturating_mul(stride));
            let bytes = bytes.get(start..).and_then(|rest| rest.get(..width * size));
            for (at, bytes) in
                bytes.ok_or_else(|| format!("it runs past the end of buffer view {view}"))?.chunks(size).enumerate()
            {
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
                let value = match kind {
                    ComponentType::I8 => (bits as i8).into(),
                    ComponentType::I16 => (bits as i16).into(),
                    ComponentType::F32 => f32::from_bits(bits).into(),
                    _ => bits.into(),
                };
                visit(element * width + at, value);
            }
        }
        Ok(())
    }

    /// All of its numbers, and how many each element has.
    fn numbers<T: Clone>(&self, index: Index<Accessor>, convert: impl Fn(f64) -> T) -> Outcome<(Vec<T>, usize)> {
        let accessor = get(&self.root.accessors, index, "accessor")?;
        let read = || {
            let (kind, width) =
                (valid(&accessor.component_type, "component type")?.0, valid(&accessor.type_, "type")?.multiplicity());
            let (count, whole) = (
                accessor.count.0 as usize,
                match kind {
                    ComponentType::I8 | ComponentType::I16 => 2f64.powi(8 * kind.size() as i32 - 1) - 1.0,
                    ComponentType::F32 => 1.0,
                    _ => 2f64.powi(8 * kind.size() as i32) - 1.0,
                },
            );
            let convert = |value: f64| {
                convert(if accessor.normalized && whole > 1.0 { (value / whole).max(-1.0) } else { value })
            };
            self.spend(accessor.count.0.saturating_mul(width as u64))?;
            let mut all = vec![convert(0.0); count * width];
            if let Some(view) = accessor.buffer_view {
                self.scan((view, accessor.byte_offset.unwrap_or_default()), kind, [count, width], |at, value| {
                    all[at] = convert(value)
                })?;
            }
            if let Some(sparse) = &accessor.sparse {
                let (indices, values, mut places) = (&sparse.indices, &sparse.values, Vec::new());
                let (index_kind, changed) =
                    (valid(&indices.component_type, "component type")?.0, count.min(sparse.count.0 as usize));
                self.scan((indices.buffer_view, indices.byte_offset), index_kind, [changed, 1], |_, place| {
                    places.push(place as usize)
                })?;
                if places.iter().any(|&place| place >= count) {
                    return Err("a sparse index is out of range".into());
                }
                let put = |at: usize, value| all[places[at / width] * width + at % width] = convert(value);
                self.scan((values.buffer_view, values.byte_offset), kind, [changed, width], put)?;
            }
            Ok((all, width))
        };
        read().map_err(|why: String| format!("accessor {index}: {why}"))
    }

    pub fn indices(&self, index: Index<Accessor>) -> Outcome<Vec<u32>> {
        Ok(self.numbers(index, |value| value as u32)?.0)
    }

    /// One after the other. All are within the limits.
    pub fn floats(&self, index: Index<Accessor>) -> Outcome<Vec<f32>> {
        let all =
            Some(self.numbers(index, |value| value as f32)?.0).filter(|all| all.iter().all(crate::asset::is_sound));
        all.ok_or_else(|| format!("accessor {index} has a number that is not finite, or is past the limit"))
    }

    /// The first `N` numbers of each element, whatever they are. There must be `count`, if that is given.
    pub fn vectors<const N: usize>(&self, index: Index<Accessor>, count: Option<usize>) -> Outcome<Vec<[f32; N]>> {
        let (all, width) = self.numbers(index, |value| value as f32)?;
        let vectors: Vec<_> = all.chunks(width).filter_map(|element| element.first_chunk().copied()).collect();
        match count.unwrap_or(vectors.len()) {
            _ if width < N => Err(format!("accessor {index} has {width} numbers in each element, not {N}")),
            count if count != vectors.len() => {
                Err(format!("accessor {index} has {} elements, not {count}", vectors.len()))
            }
            _ => Ok(vectors),
        }
    }
}
