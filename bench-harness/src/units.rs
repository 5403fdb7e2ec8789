//! Numbers as people write and read them.

use indicatif::{BinaryBytes, HumanCount};

/// Less than this is surely a size whose unit was left out.
const MEMORY_LIMIT_MIN: f64 = (1 << 20) as f64;

pub fn parse_bytes(text: &str) -> Result<usize, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1_u64),
        "kb" => Some(1_000),
        "mb" => Some(1_000_000),
        "gb" => Some(1_000_000_000),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes = unit.zip(number.trim().parse::<f64>().ok()).map(|(unit, n)| unit as f64 * n);
    let bytes = bytes.filter(|bytes| *bytes >= MEMORY_LIMIT_MIN);
    bytes.map(|bytes| bytes as usize).ok_or("expected a size of at least 1MiB, such as 256MiB")
}

pub fn bytes(bytes: u64) -> String {
    BinaryBytes(bytes).to_string()
}

/// A time, in the unit that suits it.
pub fn seconds(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-6 if seconds > 0.0 => (seconds * 1e9, "ns"),
        ..1e-3 if seconds > 0.0 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..300.0 => (seconds, "s"),
        ..7_200.0 => (seconds / 60.0, "min"),
        ..172_800.0 => (seconds / 3_600.0, "hours"),
        _ => (seconds / 86_400.0, "days"),
    };
    format!("{} {unit}", rounded(value))
}

/// A number to three digits, or to the nearest whole one.
pub fn rounded(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => HumanCount(value.round() as u64).to_string(),
    }
}

/// Such as `1 row` and `2,000 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_parsed() {
        let parsed = ["256MiB", "1.5 g", "2GB", "1048576"].map(parse_bytes);
        assert_eq!(parsed, [256 << 20, 3 << 29, 2_000_000_000, 1 << 20].map(Ok));
        assert!(["", "256", "-1GiB", "lots", "1TiBs"].iter().all(|s| parse_bytes(s).is_err()));
    }

    #[test]
    fn times_take_a_unit_that_suits_them() {
        let printed = [0.0512, 2.0, 600.0, 9_000.0, 1e8].map(seconds);
        assert_eq!(printed, ["51.2 ms", "2.00 s", "10.0 min", "2.50 hours", "1,157 days"]);
    }
}
