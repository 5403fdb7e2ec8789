//! `SPEC.md`, held to the code.

use tenon_format::{Bucketing, Encoding, HashVersion, Value, decode_file};

use crate::data::{footer_of, values};

fn worked_example() -> Vec<u8> {
    let lines = include_str!("../../SPEC.md").lines().skip_while(|line| *line != "```hex").skip(1);
    let mut file = Vec::new();
    for line in lines.take_while(|line| *line != "```") {
        let (offset, bytes) = line.split_once('|').unwrap().0.split_once(':').unwrap();
        assert_eq!(usize::from_str_radix(offset, 16), Ok(file.len()));
        file.extend(bytes.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()));
    }
    file
}

#[test]
fn the_worked_example_holds_what_the_text_says() {
    let file = worked_example().into();
    let footer = footer_of(&file);
    let bucketing = Bucketing { columns: vec![0], count: 4, version: HashVersion::V1 };
    assert_eq!((&footer.schema().layout.bucketing, footer.schema().bucket), (&Some(bucketing), 1));
    let encodings = [0, 1].map(|column| footer.page(column, 0).unwrap().encoding);
    assert_eq!(encodings, [Encoding::Delta, Encoding::Dictionary]);
    assert_eq!(footer.sort_keys(0, 1).unwrap(), [[Value::Int(1)], [Value::Int(41)]]);
    assert_eq!(footer.statistics(1).unwrap().min, Some("ash".into()));

    let batch = decode_file(file).unwrap().remove(0);
    let woods = ["oak", "ash", "", "oak", "oak", "ash", "oak", "oak"];
    let wood = |name: &str| if name.is_empty() { Value::Null } else { name.into() };
    assert_eq!(values(batch.column(0)), [1, 5, 13, 17, 21, 33, 37, 41].map(Value::Int));
    assert_eq!(values(batch.column(1)), woods.map(wood));
}
