//! Fixed-width types. Each is mapped to 64-bit integers, which take the smallest encoding.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};

use super::packed::{Packed, Packer};
use super::runs::{self, RunPacker};
use super::{Encoding, fill_nulls, select};
use crate::error::{Result, ensure};
use crate::kernels::unpack::Lane;
use crate::page::Wanted;
use crate::wire::{Put, Reader};
use crate::{ColumnType, PageInfo, Runs};

/// The powers of ten that a [`Encoding::Scaled`] page may divide by.
const POWERS_OF_TEN: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

pub(crate) fn encode(column_type: ColumnType, page: &dyn Array, out: &mut Vec<u8>) -> Encoding {
    let ints = match column_type {
        ColumnType::Boolean => fill_nulls(page.as_boolean().iter().map(|bit| bit.map(i64::from))),
        ColumnType::TinyInt => mapped::<Int8Type, _>(page, i64::from),
        ColumnType::SmallInt => mapped::<Int16Type, _>(page, i64::from),
        ColumnType::Int => mapped::<Int32Type, _>(page, i64::from),
        ColumnType::Date => mapped::<Date32Type, _>(page, i64::from),
        ColumnType::BigInt => mapped::<Int64Type, _>(page, i64::from),
        ColumnType::Timestamp => mapped::<TimestampMicrosecondType, _>(page, i64::from),
        ColumnType::Float => mapped::<Float32Type, _>(page, |value| value.to_bits().into()),
        ColumnType::Double => {
            let doubles = mapped::<Float64Type, _>(page, f64::from);
            if encode_scaled(&doubles, out) {
                return Encoding::Scaled;
            }
            doubles.into_iter().map(|value| value.to_bits() as i64).collect()
        }
        _ => {
            let wide = mapped::<Decimal128Type, _>(page, i128::from);
            if wide.iter().any(|value| i64::try_from(*value).is_err()) {
                out.extend(wide.iter().flat_map(|value| value.to_le_bytes()));
                return Encoding::Plain;
            }
            wide.into_iter().map(|value| value as i64).collect()
        }
    };
    encode_ints(&ints, plain_width(column_type), out)
}

pub(super) fn mapped<T: ArrowPrimitiveType, U: Copy + Default>(
    page: &dyn Array,
    map: impl Fn(T::Native) -> U + Copy,
) -> Vec<U> {
    let page = page.as_primitive::<T>();
    match page.null_count() {
        0 => page.values().iter().copied().map(map).collect(),
        _ => {
            fill_nulls((0..page.len()).map(|row| page.is_valid(row).then(|| map(page.value(row)))))
        }
    }
}

/// The bytes of one value in a plain page.
fn plain_width(column_type: ColumnType) -> usize {
    column_type.data_type().primitive_width().unwrap_or(1)
}

fn encode_ints(ints: &[i64], plain_width: usize, out: &mut Vec<u8>) -> Encoding {
    let repeated = ints.windows(2).filter(|pair| pair[0] == pair[1]).count();
    if repeated + 1 == ints.len() {
        out.u64(ints[0] as u64);
        return Encoding::Constant;
    }
    // A join reads a sorted page as runs, so one with any repeat is stored that way.
    let sorted_with_repeats = repeated > 0 && ints.is_sorted();
    let runs = (sorted_with_repeats || repeated > ints.len() / 2).then(|| RunPacker::new(ints));
    let packed = (!sorted_with_repeats).then(|| Packer::best(ints));
    let nearly_plain = ints.len() * plain_width * 15 / 16;
    match (runs, packed) {
        (Some(runs), packed) if packed.as_ref().is_none_or(|p| runs.bytes() < p.bytes() / 2) => {
            runs.encode(out);
            Encoding::Runs
        }
        (_, Some(packed)) if packed.bytes() < nearly_plain => {
            packed.encode(out);
            if packed.is_delta() { Encoding::Delta } else { Encoding::Packed }
        }
        _ => {
            for int in ints {
                out.extend_from_slice(&i128::from(*int).to_le_bytes()[..plain_width]);
            }
            Encoding::Plain
        }
    }
}

/// Writes doubles that began as short decimals, if each comes back bit for bit.
fn encode_scaled(doubles: &[f64], out: &mut Vec<u8>) -> bool {
    let scale = |value: f64, power: f64| {
        let int = (value * power + 0.5f64.copysign(value)) as i64;
        (int.unsigned_abs() < 1 << 48 && (int as f64 / power).to_bits() == value.to_bits())
            .then_some(int)
    };
    for (exponent, power) in POWERS_OF_TEN.into_iter().enumerate() {
        if let Some(ints) = doubles.iter().map(|v| scale(*v, power)).collect::<Option<Vec<_>>>() {
            out.u8(exponent as u8);
            Packer::best(&ints).encode(out);
            return true;
        }
    }
    false
}

pub(crate) fn decode(values: &Buffer, wanted: Wanted) -> Result<ArrayRef> {
    let Wanted { info, selection, nulls } = wanted;
    let natives = match (info.encoding, info.column_type) {
        (Encoding::Plain, _) => decode_plain(values, info, selection)?,
        (Encoding::Scaled, ColumnType::Double) => {
            let mut reader = Reader::new(values);
            let exponent = usize::from(reader.u8()?);
            ensure!(exponent < POWERS_OF_TEN.len(), "10^{exponent} is not a scale");
            let ints = select(Packed::read(&mut reader, info.rows)?.decode::<u64>(), selection);
            Buffer::from_vec(unscaled(ints, POWERS_OF_TEN[exponent]))
        }
        (_, of) if plain_width(of) <= 4 => narrow(select(lanes(values, info)?, selection), of),
        (_, of) => wide(select(lanes(values, info)?, selection), of),
    };
    Ok(typed(info.column_type, natives, nulls))
}

pub(crate) fn decode_runs(values: &Buffer, info: &PageInfo) -> Result<Option<Runs>> {
    let of = info.column_type;
    let (natives, repeats) = match info.encoding {
        // Runs of equal bits are not runs of equal floats: the two zeros differ.
        _ if matches!(of, ColumnType::Float | ColumnType::Double) => return Ok(None),
        Encoding::Delta if Packed::read(&mut Reader::new(values), info.rows)?.always_rises() => {
            let values = decode(values, Wanted { info, selection: None, nulls: None })?;
            return Ok(Some(Runs { values, repeats: Vec::new() }));
        }
        Encoding::Runs if plain_width(of) <= 4 => {
            runs::decode(values, info.rows).map(|(lanes, repeats)| (narrow(lanes, of), repeats))?
        }
        Encoding::Runs => {
            runs::decode(values, info.rows).map(|(lanes, repeats)| (wide(lanes, of), repeats))?
        }
        _ => return Ok(None),
    };
    Ok(Some(Runs { values: typed(of, natives, None), repeats }))
}

/// The bits of each signed integer's quotient.
fn unscaled(mut ints: Vec<u64>, divisor: f64) -> Vec<u64> {
    /// Adding a small integer to this double's bits adds it to its value. AVX2 has no other way
    /// to convert 64-bit integers.
    const BIAS: f64 = (3_u64 << 51) as f64;
    crate::VectorLevel::best().widen(|| {
        if ints.iter().fold(0, |bits, int| bits | int.wrapping_add(1 << 51)) >> 52 == 0 {
            for int in &mut ints {
                let value = f64::from_bits(int.wrapping_add(BIAS.to_bits())) - BIAS;
                *int = (value / divisor).to_bits();
            }
        } else {
            ints.iter_mut().for_each(|int| *int = (*int as i64 as f64 / divisor).to_bits());
        }
    });
    ints
}

fn decode_plain(values: &Buffer, info: &PageInfo, selection: Option<&[u32]>) -> Result<Buffer> {
    let (width, length) = (plain_width(info.column_type), values.len());
    ensure!(length == info.rows * width, "it has {length} bytes for {} rows", info.rows);
    Ok(match selection {
        Some(rows) => {
            let value = |row: &u32| &values[*row as usize * width..][..width];
            Buffer::from_slice_ref(rows.iter().map(value).collect::<Vec<_>>().concat())
        }
        None if values.as_ptr().align_offset(width) == 0 => values.clone(),
        None => Buffer::from_slice_ref(values.as_slice()),
    })
}

fn lanes<T: Lane>(values: &[u8], info: &PageInfo) -> Result<Vec<T>> {
    let mut reader = Reader::new(values);
    match info.encoding {
        Encoding::Constant => Ok(vec![T::cut(reader.u64()?); info.rows]),
        Encoding::Packed | Encoding::Delta => Ok(Packed::read(&mut reader, info.rows)?.decode()),
        Encoding::Runs => runs::decode(values, info.rows)
            .map(|(values, repeats)| runs::expand(&values, &repeats, info.rows)),
        other => Err(other.misplaced(info.column_type)),
    }
}

/// The values of a type of up to 32 bits, as they lie in a plain page.
fn narrow(lanes: Vec<u32>, of: ColumnType) -> Buffer {
    match plain_width(of) {
        1 => Buffer::from_vec(lanes.iter().map(|lane| *lane as u8).collect()),
        2 => Buffer::from_vec(lanes.iter().map(|lane| *lane as u16).collect()),
        _ => Buffer::from_vec(lanes),
    }
}

/// The values of a wider type, as they lie in a plain page.
fn wide(lanes: Vec<u64>, of: ColumnType) -> Buffer {
    match plain_width(of) {
        8 => Buffer::from_vec(lanes),
        _ => Buffer::from_vec(lanes.iter().map(|lane| i128::from(*lane as i64)).collect()),
    }
}

fn typed(of: ColumnType, natives: Buffer, nulls: Option<NullBuffer>) -> ArrayRef {
    fn array<T: ArrowPrimitiveType>(
        of: ColumnType,
        natives: Buffer,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        let length = natives.len() / T::Native::get_byte_width();
        let array = PrimitiveArray::<T>::new(ScalarBuffer::new(natives, 0, length), nulls);
        Arc::new(array.with_data_type(of.data_type()))
    }
    match of {
        ColumnType::Boolean => {
            let bits = BooleanBuffer::collect_bool(natives.len(), |row| natives[row] != 0);
            Arc::new(BooleanArray::new(bits, nulls))
        }
        ColumnType::TinyInt => array::<Int8Type>(of, natives, nulls),
        ColumnType::SmallInt => array::<Int16Type>(of, natives, nulls),
        ColumnType::Int => array::<Int32Type>(of, natives, nulls),
        ColumnType::Date => array::<Date32Type>(of, natives, nulls),
        ColumnType::BigInt => array::<Int64Type>(of, natives, nulls),
        ColumnType::Timestamp => array::<TimestampMicrosecondType>(of, natives, nulls),
        ColumnType::Float => array::<Float32Type>(of, natives, nulls),
        ColumnType::Double => array::<Float64Type>(of, natives, nulls),
        _ => array::<Decimal128Type>(of, natives, nulls),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_of_every_size_are_unscaled_as_by_a_cast() {
        let near = |power: i64| [-power - 1, -power, 1 - power, power - 1, power, power + 1];
        for int in (0..63).flat_map(|shift| near(1 << shift)) {
            let quotient = (int as f64 / 100.0).to_bits();
            assert_eq!(unscaled(vec![int as u64; 40], 100.0), [quotient; 40], "{int}");
        }
    }
}
