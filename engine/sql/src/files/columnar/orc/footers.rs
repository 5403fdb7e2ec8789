//! Checks ORC's footers before the library acts on them.
//!
//! It allocates whatever a length says, and follows types that hold themselves. Either ends the
//! process, which no caught panic does.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, StripeFooter, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::schema::{DataType as OrcType, RootDataType};
use orc_rust::stripe::StripeMetadata;
use prost::Message;

use super::times::named_zone;

/// A block's header has 23 bits for its length.
const BLOCK_BYTES_MAX: usize = (1 << 23) - 1;
const TYPE_DEPTH_MAX: usize = 100;

/// A file that is never asked for more than it has.
pub(super) struct Bounded {
    file: File,
    bytes: u64,
    /// A stripe's footer as the library is to see it, and the offset of the real one.
    replacement: Option<(u64, Bytes)>,
}

impl Bounded {
    pub fn new(file: File, bytes: u64) -> Self {
        Self { file, bytes, replacement: None }
    }

    /// The file's footer as it is stored, and as the library understands it.
    pub fn file_footer(&mut self) -> io::Result<(Footer, FileMetadata)> {
        let mut end = self.bytes;
        let mut preceding = |length: u64| {
            end = end.checked_sub(length).ok_or(io::ErrorKind::UnexpectedEof)?;
            self.get_bytes(end, length)
        };
        let postscript_bytes = preceding(1)?[0];
        let postscript = PostScript::decode(preceding(postscript_bytes.into())?)?;
        let block_bytes = postscript.compression_block_size();
        require(block_bytes <= BLOCK_BYTES_MAX as u64 + 1, "its blocks are too large")?;
        let footer: Footer =
            decode(preceding(postscript.footer_length())?, compression_of(&postscript)?)?;
        require(is_shallow_tree(&footer.types), "its types hold one another")?;
        let rows = footer.stripes.iter().map(|stripe| u128::from(stripe.number_of_rows()));
        require(rows.sum::<u128>() == footer.number_of_rows().into(), "its row counts differ")?;
        Ok((footer, read_metadata(self).map_err(io::Error::other)?))
    }

    /// Checks a stripe's footer for a read of some columns, and gives its writer's time zone.
    ///
    /// The library takes only the zones of the tz database, so any other is hidden from it.
    pub fn stripe_zone(
        &mut self,
        file: &FileMetadata,
        stripe: &StripeMetadata,
        columns: &[&OrcType],
    ) -> io::Result<Option<String>> {
        let stored = self.get_bytes(stripe.footer_offset(), stripe.footer_length())?;
        let mut footer: StripeFooter = decode(stored, file.compression())?;
        let mut encodings = columns.iter().filter_map(|of| footer.columns.get(of.column_index()));
        require(
            encodings.all(|it| u64::from(it.dictionary_size()) <= stripe.number_of_rows()),
            "a dictionary has more entries than there are rows",
        )?;
        let zone = footer.writer_timezone.take();
        if zone.as_deref().is_some_and(|zone| named_zone(zone).is_none()) {
            let zoneless = encode(&footer, file.compression().is_some());
            self.replacement = Some((stripe.footer_offset(), zoneless.into()));
        }
        Ok(zone)
    }
}

impl ChunkReader for Bounded {
    type T = Reader<Bytes>;

    fn len(&self) -> u64 {
        self.bytes
    }

    fn get_read(&self, offset: u64) -> io::Result<Self::T> {
        self.get_bytes(offset, self.bytes.saturating_sub(offset)).map(Buf::reader)
    }

    fn get_bytes(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        if let Some((_, footer)) = self.replacement.as_ref().filter(|(at, _)| *at == offset)
            && length > 0
        {
            return Ok(footer.clone());
        }
        require(length <= self.bytes.saturating_sub(offset), "a part lies beyond its end")?;
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }
}

fn require(holds: bool, otherwise: &'static str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::other(otherwise)) }
}

/// A file's types with integers for timestamps, so that a read gives their seconds alone.
pub(super) fn with_seconds_for_times(types: &[Type]) -> io::Result<RootDataType> {
    let retyped = types.iter().map(|of| match of.kind() {
        Kind::Timestamp | Kind::TimestampInstant => of_kind(Kind::Long),
        _ => of.clone(),
    });
    Ok(empty_file(retyped.collect(), &PostScript::default())?.root_data_type().clone())
}

fn compression_of(postscript: &PostScript) -> io::Result<Option<Compression>> {
    Ok(empty_file(vec![of_kind(Kind::Struct)], postscript)?.compression())
}

fn of_kind(kind: Kind) -> Type {
    Type { kind: Some(kind.into()), ..Type::default() }
}

/// The library makes types and a [`Compression`] only from a whole file.
fn empty_file(types: Vec<Type>, like: &PostScript) -> io::Result<FileMetadata> {
    let is_compressed = like.compression() != CompressionKind::None;
    let footer = encode(&Footer { types, ..Footer::default() }, is_compressed);
    let postscript = PostScript {
        footer_length: Some(footer.len() as u64),
        metadata_length: Some(0),
        compression: like.compression,
        compression_block_size: like.compression_block_size,
        ..PostScript::default()
    };
    let length = vec![postscript.encoded_len() as u8];
    let mut empty = Bytes::from([footer, postscript.encode_to_vec(), length].concat());
    read_metadata(&mut empty).map_err(io::Error::other)
}

fn decode<M: Message + Default>(stored: Bytes, compression: Option<Compression>) -> io::Result<M> {
    let mut plain = Vec::new();
    Decompressor::new(stored, compression, Vec::new()).read_to_end(&mut plain)?;
    Ok(M::decode(&plain[..])?)
}

/// In a compressed file, the lowest bit of a block's header says that it is left as it is.
fn encode(message: &impl Message, is_compressed: bool) -> Vec<u8> {
    let plain = message.encode_to_vec();
    let with_header = |block: &[u8]| [&(block.len() << 1 | 1).to_le_bytes()[..3], block].concat();
    if is_compressed {
        plain.chunks(BLOCK_BYTES_MAX).flat_map(with_header).collect()
    } else {
        plain
    }
}

/// Whether each type is held by at most one other, which comes before it.
fn is_shallow_tree(types: &[Type]) -> bool {
    let mut depths = vec![0; types.len()];
    types.iter().enumerate().all(|(parent, of)| {
        of.subtypes.iter().map(|child| *child as usize).all(|child| {
            let is_new = child > parent && depths.get(child) == Some(&0);
            is_new && {
                depths[child] = depths[parent] + 1;
                depths[child] <= TYPE_DEPTH_MAX
            }
        })
    })
}
