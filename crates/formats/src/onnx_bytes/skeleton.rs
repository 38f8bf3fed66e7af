//! Reads a model's file without its weights, which then point at where they lie in it.

use super::proto;
use crate::{Bytes, Files};
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use std::ops::Range;
use std::sync::Arc;
use tilescope_core::diagnostic::Result;
use tilescope_core::graph::model::Model;
use tilescope_core::numeric::Storage;

/// The fields that lead to weights: a model's `graph`, its `initializer`s, and their `raw_data`.
const WAY_TO_WEIGHTS: [u32; 3] = [7, 5, 9];
/// A shorter field is simply read.
const LEAST_LEFT_BYTES: u64 = 1024;
/// A key and a length, each of at most ten bytes.
const LONGEST_HEAD: u64 = 20;
/// No other file can have this name.
const OWN_FILE: &str = "\0";

struct WithOwn<'a>(Arc<dyn Storage>, &'a dyn Files);

impl Files for WithOwn<'_> {
    fn read(&self, name: &str) -> Result<Bytes> {
        self.1.read(name)
    }

    fn open(&self, name: &str) -> Result<Arc<dyn Storage>> {
        if name == OWN_FILE { Ok(self.0.clone()) } else { self.1.open(name) }
    }
}

pub fn read_in_place(file: Arc<dyn Storage>, files: &dyn Files) -> Result<Model> {
    let skeleton = without_weights(&*file, 0..file.size(), &WAY_TO_WEIGHTS)?;
    super::read(skeleton.into(), &WithOwn(file, files))
}

fn append(file: &dyn Storage, range: Range<u64>, to: &mut Vec<u8>) -> Result<()> {
    let start = to.len();
    to.resize(start + (range.end - range.start) as usize, 0);
    file.read_at(range.start, &mut to[start..])
}

/// A field's number, and where its contents lie from its start. Nothing, if it is no field.
fn measure(mut head: &[u8]) -> Option<(u32, Range<u64>)> {
    let given = head.len();
    let (number, wire) = decode_key(&mut head).ok()?;
    let length = match wire {
        WireType::Varint => decode_varint(&mut head).map(|_| 0).ok()?,
        WireType::LengthDelimited => decode_varint(&mut head).ok()?,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    let start = (given - head.len()) as u64;
    Some((number, start..start.checked_add(length)?))
}

/// Copies a message. What is not well formed is copied as it is, for the decoder to name.
fn without_weights(file: &dyn Storage, message: Range<u64>, way: &[u32]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    let mut copied = message.start;
    let mut at = message.start;
    while at < message.end {
        let mut head = Vec::new();
        append(file, at..message.end.min(at + LONGEST_HEAD), &mut head)?;
        let Some((number, contents)) =
            measure(&head).filter(|(_, own)| own.end <= message.end - at)
        else {
            break;
        };
        let contents = at + contents.start..at + contents.end;
        if number == way[0] && contents.end - contents.start >= LEAST_LEFT_BYTES {
            append(file, copied..at, &mut copy)?;
            copied = contents.end;
            if way.len() == 1 {
                copy.extend(pointing_at(contents.clone()).encode_to_vec());
            } else {
                let inner = without_weights(file, contents.clone(), &way[1..])?;
                encode_key(number, WireType::LengthDelimited, &mut copy);
                encode_varint(inner.len() as u64, &mut copy);
                copy.extend(inner);
            }
        } else if way.len() == 1 && at - copied > LEAST_LEFT_BYTES {
            // Its elements are listed one by one, so it has no raw data to leave.
            break;
        }
        at = contents.end;
    }
    append(file, copied..message.end, &mut copy)?;
    Ok(copy)
}

/// The fields by which a tensor says that its data is elsewhere.
fn pointing_at(data: Range<u64>) -> proto::Tensor {
    let entries = [
        ("location", OWN_FILE.into()),
        ("offset", data.start.to_string()),
        ("length", (data.end - data.start).to_string()),
    ];
    let external_data = entries.map(|(key, value)| proto::Entry { key: key.into(), value }).into();
    proto::Tensor { external_data, is_external: true, ..Default::default() }
}
