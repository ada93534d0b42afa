//! The bytes of an OpenVDB file. No length that it states can allocate more than the file holds.

use byteorder::{LittleEndian, ReadBytesExt};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

pub const TRUNCATED: &str = "the file ends too soon";

pub struct Stream {
    reader: BufReader<File>,
    pub length: u64,
}

fn describe(error: io::Error) -> String {
    if error.kind() == io::ErrorKind::UnexpectedEof { TRUNCATED.into() } else { error.to_string() }
}

impl Stream {
    pub fn new(file: File) -> Result<Self, String> {
        Ok(Self { length: file.metadata().map_err(describe)?.len(), reader: BufReader::new(file) })
    }

    pub fn seek(&mut self, offset: u64) -> Result<(), String> {
        self.reader.seek(SeekFrom::Start(offset)).map(drop).map_err(describe)
    }

    pub fn bytes(&mut self, count: u64) -> Result<Vec<u8>, String> {
        if count > self.length {
            return Err(TRUNCATED.into());
        }
        let mut bytes = vec![0; count as usize];
        self.reader.read_exact(&mut bytes).map_err(describe)?;
        Ok(bytes)
    }

    pub fn u8(&mut self) -> Result<u8, String> {
        self.reader.read_u8().map_err(describe)
    }

    pub fn u32(&mut self) -> Result<u32, String> {
        self.reader.read_u32::<LittleEndian>().map_err(describe)
    }

    pub fn u64(&mut self) -> Result<u64, String> {
        self.reader.read_u64::<LittleEndian>().map_err(describe)
    }

    pub fn coordinates(&mut self) -> Result<[i32; 3], String> {
        let mut numbers = [0; 3];
        self.reader.read_i32_into::<LittleEndian>(&mut numbers).map_err(describe)?;
        Ok(numbers)
    }

    pub fn doubles<const N: usize>(&mut self) -> Result<[f64; N], String> {
        let mut numbers = [0.0; N];
        self.reader.read_f64_into::<LittleEndian>(&mut numbers).map_err(describe)?;
        Ok(numbers)
    }

    /// Bytes that follow their count.
    pub fn counted_bytes(&mut self) -> Result<Vec<u8>, String> {
        let count = self.u32()?;
        self.bytes(count.into())
    }

    pub fn string(&mut self) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.counted_bytes()?).into())
    }
}
