//! glTF buffers, and bounds-checked decoding of accessors.

use super::meshopt::CompressedView;
use super::{ReadResult, extension, get, valid};
use crate::diagnostic::quoted;
use crate::path_resolver::PathResolver;
use crate::{AssetCache, Diagnostic, files};
use base64::Engine;
use gltf::json::accessor::{Accessor, ComponentType};
use gltf::json::buffer::View;
use gltf::json::validation::USize64;
use gltf::json::{Index, Root};
use serde::Deserialize;
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use tandem_world::limits;
use tandem_world::memory::MemoryBudget;

/// Accessors may overlap or have no data, so a small file could request any amount. In total they may yield
/// `BASE_VALUE_BUDGET + VALUES_PER_BUFFER_BYTE * buffer bytes` values.
const BASE_VALUE_BUDGET: u64 = 1 << 24;
const VALUES_PER_BUFFER_BYTE: u64 = 64;
/// Each value is stored twice: decoded, and in a mesh.
const BYTES_PER_VALUE: u64 = 8;

const MESHOPT_EXTENSIONS: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];

pub struct Buffers<'a> {
    root: &'a Root,
    buffers: Vec<Cow<'a, [u8]>>,
    /// The contents of compressed buffer views, keyed by index.
    decoded_views: HashMap<usize, Vec<u8>>,
    /// The values of the current primitive's Draco-compressed accessors, keyed by index.
    decoded_accessors: HashMap<usize, Vec<f32>>,
    value_budget: Cell<u64>,
    memory: &'a MemoryBudget,
    /// Memory used so far to read this model.
    bytes_used: Cell<u64>,
}

pub enum UriTarget {
    Bytes(Vec<u8>),
    File(Option<PathBuf>),
}

pub fn resolve(model: &Path, uri: &str, resolver: &PathResolver) -> ReadResult<UriTarget> {
    if uri.starts_with("data:") {
        let (_, data) = uri.split_once(";base64,").ok_or("a data URI is not in base64")?;
        let decoded = base64::prelude::BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('='));
        return decoded.map(UriTarget::Bytes).map_err(|error| format!("a data URI is broken: {error}"));
    }
    Ok(UriTarget::File(find_file(model, uri, resolver)))
}

pub fn find_file(model: &Path, uri: &str, resolver: &PathResolver) -> Option<PathBuf> {
    // Some exporters do not percent-encode file names.
    let find = |name: &str| resolver.find_exported(files::folder_of(model), name);
    find(&percent_encoding::percent_decode_str(uri).decode_utf8_lossy()).or_else(|| find(uri))
}

impl<'a> Buffers<'a> {
    pub fn read(
        path: &Path,
        root: &'a Root,
        mut blob: Option<Cow<'a, [u8]>>,
        files_read: &mut Vec<PathBuf>,
        cache: &'a AssetCache,
        mut bytes_used: u64,
    ) -> Result<Self, Diagnostic> {
        let mut buffers = Vec::new();
        for (index, buffer) in root.buffers.iter().enumerate() {
            let error = |why: String| Diagnostic::in_file(path, format!("buffer {index}: {why}"));
            buffers.push(match buffer.uri.as_deref().map(|uri| (uri, resolve(path, uri, &cache.resolver))) {
                // It stands for what compressed views decode to.
                _ if MESHOPT_EXTENSIONS.iter().any(|&name| extension!(buffer, name)["fallback"] == true) => {
                    Cow::default()
                }
                None => blob.take().unwrap_or_default(),
                Some((_, Ok(UriTarget::Bytes(bytes)))) => bytes.into(),
                Some((_, Ok(UriTarget::File(Some(file))))) => {
                    bytes_used += files::size(&file).min(limits::FILE_BYTES);
                    cache.memory.check(bytes_used, "this buffer").map_err(error)?;
                    files::read(files_read.push_mut(file))?.into()
                }
                Some((uri, Ok(UriTarget::File(None)))) => return Err(error(format!("cannot find {}", quoted(uri)))),
                Some((_, Err(why))) => return Err(error(why)),
            });
        }
        let bytes: u64 = buffers.iter().map(|buffer: &Cow<[u8]>| buffer.len() as u64).sum();
        let value_budget = Cell::new(BASE_VALUE_BUDGET + VALUES_PER_BUFFER_BYTE * bytes);
        let mut all = Self {
            root,
            buffers,
            decoded_views: HashMap::new(),
            decoded_accessors: HashMap::new(),
            value_budget,
            memory: &cache.memory,
            bytes_used: Cell::new(bytes_used),
        };
        for index in 0..root.buffer_views.len() {
            all.decompress_view(index)
                .map_err(|why| Diagnostic::in_file(path, format!("buffer view {index}: {why}")))?;
        }
        Ok(all)
    }

    fn decompress_view(&mut self, index: usize) -> ReadResult {
        let mut extensions = MESHOPT_EXTENSIONS.iter().map(|&name| extension!(self.root.buffer_views[index], name));
        let Some(description) = extensions.find(|description| !description.is_null()) else { return Ok(()) };
        let view = CompressedView::deserialize(description).map_err(|error| error.to_string())?;
        self.charge_values(view.decoded_bytes() as u64 / 4)?;
        let buffer = self.buffers.get(view.buffer).ok_or_else(|| format!("there is no buffer {}", view.buffer))?;
        self.decoded_views.insert(index, view.decode(buffer)?);
        Ok(())
    }

    pub fn set_decompressed(&mut self, accessor: Index<Accessor>, values: Vec<f32>) {
        self.decoded_accessors.insert(accessor.value(), values);
    }

    pub fn clear_decompressed(&mut self) {
        self.decoded_accessors.clear();
    }

    /// A buffer view's bytes and stride.
    pub fn view(&self, index: Index<View>) -> ReadResult<(&[u8], Option<usize>)> {
        let view = get(&self.root.buffer_views, index, "buffer view")?;
        let stride = view.byte_stride.map(|stride| stride.0);
        if let Some(decoded) = self.decoded_views.get(&index.value()) {
            return Ok((decoded, stride));
        }
        let buffer =
            self.buffers.get(view.buffer.value()).ok_or_else(|| format!("there is no buffer {}", view.buffer))?;
        let rest = buffer.get(view.byte_offset.unwrap_or_default().0 as usize..);
        let bytes = rest.and_then(|rest| rest.get(..view.byte_length.0 as usize));
        Ok((bytes.ok_or_else(|| format!("buffer view {index} runs past the end of its buffer"))?, stride))
    }

    /// Charges `count` decoded values to the value budget and the memory budget.
    pub fn charge_values(&self, count: u64) -> ReadResult {
        let remaining = self.value_budget.get().checked_sub(count);
        self.value_budget.set(remaining.ok_or("it asks for far more data than the file holds")?);
        self.charge_bytes(BYTES_PER_VALUE * count)
    }

    /// Adds `bytes` to the memory used, and checks the total against the budget.
    pub fn charge_bytes(&self, bytes: u64) -> ReadResult {
        self.bytes_used.set(self.bytes_used.get() + bytes);
        self.memory.check(self.bytes_used.get(), "this data")
    }

    /// Calls `visit` with the flat index and value of each component of `count` elements.
    fn scan(
        &self,
        (view, offset): (Index<View>, USize64),
        kind: ComponentType,
        [count, width]: [usize; 2],
        mut visit: impl FnMut(usize, f64),
    ) -> ReadResult {
        let (bytes, stride) = self.view(view)?;
        let size = kind.size();
        let stride = stride.unwrap_or(0).max(width * size);
        for element in 0..count {
            let start = (offset.0 as usize).saturating_add(element.saturating_mul(stride));
            let bytes = bytes.get(start..).and_then(|rest| rest.get(..width * size));
            for (component, bytes) in
                bytes.ok_or_else(|| format!("it runs past the end of buffer view {view}"))?.chunks(size).enumerate()
            {
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
                let value = match kind {
                    ComponentType::I8 => (bits as i8).into(),
                    ComponentType::I16 => (bits as i16).into(),
                    ComponentType::F32 => f32::from_bits(bits).into(),
                    _ => bits.into(),
                };
                visit(element * width + component, value);
            }
        }
        Ok(())
    }

    /// Decodes an accessor, including normalization and sparse values. Returns the flat values and the number of
    /// components per element.
    fn read_accessor<T: Clone>(
        &self,
        index: Index<Accessor>,
        convert: impl Fn(f64) -> T,
    ) -> ReadResult<(Vec<T>, usize)> {
        let accessor = get(&self.root.accessors, index, "accessor")?;
        let read = || {
            let kind = valid(&accessor.component_type, "component type")?.0;
            let width = valid(&accessor.type_, "type")?.multiplicity();
            let count = accessor.count.0 as usize;
            let max_value = match kind {
                ComponentType::I8 | ComponentType::I16 => 2f64.powi(8 * kind.size() as i32 - 1) - 1.0,
                ComponentType::F32 => 1.0,
                _ => 2f64.powi(8 * kind.size() as i32) - 1.0,
            };
            let convert = |value: f64| {
                convert(if accessor.normalized && max_value > 1.0 { (value / max_value).max(-1.0) } else { value })
            };
            if let Some(values) = self.decoded_accessors.get(&index.value()) {
                return Ok((values.iter().map(|&value| convert(value.into())).collect(), width));
            }
            self.charge_values(accessor.count.0.saturating_mul(width as u64))?;
            let mut decoded = vec![convert(0.0); count * width];
            if let Some(view) = accessor.buffer_view {
                self.scan(
                    (view, accessor.byte_offset.unwrap_or_default()),
                    kind,
                    [count, width],
                    |position, value| decoded[position] = convert(value),
                )?;
            }
            if let Some(sparse) = &accessor.sparse {
                let indices = &sparse.indices;
                let values = &sparse.values;
                let mut sparse_indices = Vec::new();
                let index_kind = valid(&indices.component_type, "component type")?.0;
                let sparse_count = count.min(sparse.count.0 as usize);
                self.scan((indices.buffer_view, indices.byte_offset), index_kind, [sparse_count, 1], |_, element| {
                    sparse_indices.push(element as usize)
                })?;
                if sparse_indices.iter().any(|&element| element >= count) {
                    return Err("a sparse index is out of range".into());
                }
                let write = |position: usize, value| {
                    decoded[sparse_indices[position / width] * width + position % width] = convert(value)
                };
                self.scan((values.buffer_view, values.byte_offset), kind, [sparse_count, width], write)?;
            }
            Ok((decoded, width))
        };
        read().map_err(|why: String| format!("accessor {index}: {why}"))
    }

    pub fn indices(&self, index: Index<Accessor>) -> ReadResult<Vec<u32>> {
        Ok(self.read_accessor(index, |value| value as u32)?.0)
    }

    /// An accessor's values, flattened. Fails unless all are finite and within the limits.
    pub fn floats(&self, index: Index<Accessor>) -> ReadResult<Vec<f32>> {
        let values = Some(self.read_accessor(index, |value| value as f32)?.0)
            .filter(|values| values.iter().all(crate::asset::is_within_limits));
        values.ok_or_else(|| format!("accessor {index} has a number that is not finite, or is past the limit"))
    }

    /// Vertex colours, which have three components or four.
    pub fn colors(&self, index: Index<Accessor>, count: usize) -> ReadResult<Vec<[f32; 4]>> {
        if valid(&get(&self.root.accessors, index, "accessor")?.type_, "type")?.multiplicity() == 4 {
            return self.vectors(index, Some(count));
        }
        Ok(self.vectors(index, Some(count))?.into_iter().map(|[red, green, blue]| [red, green, blue, 1.0]).collect())
    }

    /// The first `N` components of each element, without checking their range. If `count` is given, the number of
    /// elements must match it.
    pub fn vectors<const N: usize>(&self, index: Index<Accessor>, count: Option<usize>) -> ReadResult<Vec<[f32; N]>> {
        let (values, width) = self.read_accessor(index, |value| value as f32)?;
        let vectors: Vec<_> = values.chunks(width).filter_map(|element| element.first_chunk().copied()).collect();
        match count.unwrap_or(vectors.len()) {
            _ if width < N => Err(format!("accessor {index} has {width} numbers in each element, not {N}")),
            count if count != vectors.len() => {
                Err(format!("accessor {index} has {} elements, not {count}", vectors.len()))
            }
            _ => Ok(vectors),
        }
    }
}
