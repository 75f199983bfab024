//! Values as compact bytes that are checked before they are trusted. The only user of bincode.
//!
//! | Bytes | Content |
//! |---|---|
//! | 4 | The kind's magic number |
//! | 2 | Its version |
//! | 8 | XXH3 of all that follows |
//! | 8 | The size of the bincode |
//! | rest | The bincode, as one zstd frame |
//!
//! Numbers are little-endian.

use std::cell::RefCell;

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;
use zstd::bulk::{Compressor, Decompressor};

/// The most bytes that a value may take before compression.
const SIZE_LIMIT: usize = 1 << 30;
const ZSTD_LEVEL: i32 = 1;

thread_local! {
    // Making a context costs more than compressing a small tree.
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// What a blob holds. Raise the version whenever the value's serialized shape changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    pub magic: [u8; 4],
    pub version: u16,
}

/// Why bytes were refused. Reads as the end of "FILE: …".
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum BlobError {
    #[error("is not callgrove data of the expected kind")]
    WrongKind,
    #[error("has format version {found}, but this callgrove reads version {known}; use the callgrove that wrote it")]
    Version { found: u16, known: u16 },
    #[error("is truncated or damaged")]
    Damaged,
    #[error("holds more than the limit of {} MiB", SIZE_LIMIT >> 20)]
    TooLarge,
    #[error("is malformed: {0}")]
    Malformed(String),
}

fn layout() -> impl Config {
    config::standard().with_limit::<SIZE_LIMIT>()
}

/// # Panics
/// If the type serializes a sequence of unknown length, as `#[serde(flatten)]` does.
pub(crate) fn encode<T: Serialize + ?Sized>(kind: Kind, value: &T) -> Vec<u8> {
    let plain = bincode::serde::encode_to_vec(value, layout()).expect("wire types know their lengths");
    let packed = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&plain)).expect("zstd sizes its own buffer");
    let size = (plain.len() as u64).to_le_bytes();
    let mut blob = [&kind.magic[..], &kind.version.to_le_bytes(), &[0; 8], &size, &packed].concat();
    let checksum = xxh3_64(&blob[14..]);
    blob[6..14].copy_from_slice(&checksum.to_le_bytes());
    blob
}

pub(crate) fn decode<T: DeserializeOwned>(kind: Kind, blob: &[u8]) -> Result<T, BlobError> {
    let rest = blob.strip_prefix(&kind.magic).ok_or(BlobError::WrongKind)?;
    let (version, rest) = rest.split_first_chunk().ok_or(BlobError::Damaged)?;
    let found = u16::from_le_bytes(*version);
    if found != kind.version {
        return Err(BlobError::Version { found, known: kind.version });
    }
    let (checksum, rest) = rest.split_first_chunk().ok_or(BlobError::Damaged)?;
    if u64::from_le_bytes(*checksum) != xxh3_64(rest) {
        return Err(BlobError::Damaged);
    }
    let (size, packed) = rest.split_first_chunk().ok_or(BlobError::Damaged)?;
    let size = u64::from_le_bytes(*size);
    if size > SIZE_LIMIT as u64 {
        return Err(BlobError::TooLarge);
    }
    let plain = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(packed, size as usize));
    let plain = plain.map_err(|_| BlobError::Damaged)?;
    match bincode::serde::decode_from_slice(&plain, layout()) {
        Ok((value, used)) if used == plain.len() => Ok(value),
        Ok(_) => Err(BlobError::Malformed("there are bytes after its end".into())),
        Err(bincode::error::DecodeError::OtherString(rule)) => Err(BlobError::Malformed(rule)),
        Err(error) => Err(BlobError::Malformed(error.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::CallTree;

    const KIND: Kind = Kind { magic: *b"TEST", version: 3 };

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let blob = encode(KIND, &["one", "two"][..]);
        assert_eq!(decode::<Vec<String>>(KIND, &blob).unwrap(), ["one", "two"]);
        for at in 0..blob.len() {
            assert!(decode::<Vec<String>>(KIND, &blob[..at]).is_err());
            for bit in 0..8 {
                let mut flipped = blob.clone();
                flipped[at] ^= 1 << bit;
                assert!(decode::<Vec<String>>(KIND, &flipped).is_err());
            }
        }
    }

    #[test]
    fn another_version_or_a_huge_size_is_named() {
        let newer = encode(Kind { version: 4, ..KIND }, &1u8);
        assert_eq!(decode::<u8>(KIND, &newer), Err(BlobError::Version { found: 4, known: 3 }));
        let mut huge = encode(KIND, &1u8);
        huge[14..22].fill(0xff);
        let checksum = xxh3_64(&huge[14..]);
        huge[6..14].copy_from_slice(&checksum.to_le_bytes());
        assert_eq!(decode::<u8>(KIND, &huge), Err(BlobError::TooLarge));
    }

    #[test]
    fn a_tree_that_breaks_a_rule_is_refused() {
        let read = |nodes: &[(u32, u32)]| decode::<CallTree>(KIND, &encode(KIND, nodes));
        assert_eq!(read(&[(1, 7), (1, 8), (3, 8)]).unwrap().len(), 3);
        for (nodes, rule) in [
            ([(1, 7), (0, 8)], "before its caller"),
            ([(1, 7), (3, 8)], "before its caller"),
            ([(1, 7), (2, 7)], "same function twice"),
            ([(1, 7), (1, 7)], "on one path twice"),
        ] {
            assert!(read(&nodes).unwrap_err().to_string().contains(rule), "{nodes:?}");
        }
    }
}
