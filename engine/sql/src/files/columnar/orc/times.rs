//! ORC's timestamps, as the times that their writer's clock showed.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, Offset, TimeZone};
use orc_rust::schema::DataType as OrcType;
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::StripeMetadata;
use tenon_text::{Error, Result};

use super::OrcFile;

/// The one type in which the library gives every year and every nanosecond.
pub(super) const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

const SECOND: i128 = 1_000_000_000;

/// A stored fraction of a second gives up this many bits, to count the zeros that it ends in.
const ZEROS_BITS: u32 = 3;

/// Seconds since 1970.
const YEAR_1900: i64 = -2_208_988_800;
const YEAR_2015: i64 = 1_420_070_400;
const JANUARY_AND_JULY_2025: [i64; 2] = [1_735_689_600, 1_751_328_000];

/// How one column of one stripe is read.
pub(super) struct Times {
    /// The writer's zone, if that is Java's idea of it.
    java_zone: Option<Tz>,
    /// Whether Arrow may have written times before 1970 there.
    may_be_negative: bool,
}

/// A zone of the tz database.
pub(super) fn named_zone(name: &str) -> Option<Tz> {
    name.parse().ok().filter(|_| !name.starts_with(['+', '-']))
}

impl Times {
    /// `None` for a column of another type. `zone` is that of the stripe's writer.
    pub fn of(
        column: &OrcType,
        zone: Option<&str>,
        file: &OrcFile,
        stripe: &StripeMetadata,
    ) -> Result<Option<Self>> {
        let zone = match column {
            // A clock with a fixed offset needs no conversion.
            OrcType::Timestamp { .. } => {
                zone.filter(|zone| !zone.starts_with("GMT+") && !zone.starts_with("GMT-"))
            }
            OrcType::TimestampWithLocalTimezone { .. } => None,
            _ => return Ok(None),
        };
        if let Some(unknown) = zone.filter(|zone| named_zone(zone).is_none()) {
            return Err(Error::Unsupported(format!(
                "{}: its times are in the zone {unknown}, which is not supported. Write it again \
                 in a zone such as UTC or America/Chicago, or leave those columns out",
                file.file.path.display()
            )));
        }
        let statistics = stripe.column_statistics().get(column.column_index());
        let is_after_1970 = matches!(
            statistics.and_then(|it| it.type_statistics()),
            Some(TypeStatistics::Timestamp { min_utc: 1.., .. })
        );
        let java_zone = zone.and_then(named_zone).filter(|_| file.is_from_java);
        Ok(Some(Self { java_zone, may_be_negative: !file.is_from_java && !is_after_1970 }))
    }

    /// Whether the column's seconds must be read by themselves too.
    pub fn needs_seconds(&self) -> bool {
        self.may_be_negative
    }

    /// Timestamps from [`NANOSECONDS`], or `None` if that would cut one and is not `lenient`.
    pub fn microseconds(
        &self,
        array: &ArrayRef,
        seconds: Option<&ArrayRef>,
        lenient: bool,
    ) -> Option<ArrayRef> {
        let mut array = array.as_primitive::<Decimal128Type>().clone();
        if let Some(seconds) = seconds {
            let pairs = array.values().iter().zip(seconds.as_primitive::<Int64Type>().values());
            let signed = pairs.map(|(nanos, seconds)| with_negative_fraction(*nanos, *seconds));
            array = Decimal128Array::new(signed.collect(), array.nulls().cloned());
        }
        let micros = array.try_unary::<_, TimestampMicrosecondType, _>(|nanos| {
            let nanos = self.on_javas_clock(nanos);
            let micros = nanos.div_euclid(1000);
            let kept = micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            if lenient || micros * 1000 == nanos { Ok(kept) } else { Err(()) }
        });
        Some(Arc::new(micros.ok()?))
    }

    /// Before 1900, Java gives a zone today's standard offset, and the library its local mean time.
    #[inline]
    fn on_javas_clock(&self, nanos: i128) -> i128 {
        let error = |zone: Tz| {
            let at = |seconds| Some(DateTime::from_timestamp(seconds, 0)?.naive_utc());
            let offset = |time| zone.offset_from_utc_datetime(&time).fix().local_minus_utc();
            let standard = JANUARY_AND_JULY_2025.into_iter().filter_map(at).map(offset).min()?;
            let local = at(nanos.div_euclid(SECOND).try_into().ok()?)?;
            let assumed = zone.offset_from_local_datetime(&local).earliest()?.fix();
            let is_early = (local - assumed).and_utc().timestamp() < YEAR_1900;
            is_early.then(|| i128::from(assumed.local_minus_utc() - standard) * SECOND)
        };
        // No zone is a day ahead of UTC.
        let may_be_early = nanos < i128::from(YEAR_1900 + 86_400) * SECOND;
        nanos - self.java_zone.filter(|_| may_be_early).and_then(error).unwrap_or(0)
    }
}

/// Before 1970, Arrow writes a negative fraction of a second. The library reads it as unsigned, and
/// then takes off the second that other writers add. That can look like any later time, until it is
/// compared with the stored `seconds`, which count from 2015.
#[inline]
fn with_negative_fraction(nanos: i128, seconds: i64) -> i128 {
    let whole = (i128::from(seconds) + i128::from(YEAR_2015)) * SECOND;
    let fraction = nanos - whole;
    if fraction < i128::from(i64::MAX >> ZEROS_BITS) {
        return nanos;
    }
    let signed = (fraction as i64) << ZEROS_BITS >> ZEROS_BITS;
    whole + i128::from(signed) + if whole < 0 { SECOND } else { 0 }
}
