//! TBLPROPERTIES, some of which stand for other things.

use tenon_hiveql::Properties;
use tenon_storage::TableDefinition;

use crate::Result;
use crate::catalog::{Details, Kind};
use crate::diagnose::unknown;
use crate::error::invalid;

const COMMENT: &str = "comment";
const EXTERNAL: &str = "EXTERNAL";
const OWN: [&str; 3] = ["tenon.compression", "tenon.csv.date.order", "tenon.csv.decimal.mark"];

pub fn set(definition: &mut TableDefinition, details: &mut Details, new: Properties) -> Result<()> {
    for (key, value) in new {
        match (key.as_str(), &mut details.kind) {
            (COMMENT, _) => details.comment = Some(value),
            (EXTERNAL, Kind::Folder(folder)) => {
                folder.is_external = value.eq_ignore_ascii_case("true")
            }
            (EXTERNAL, _) if value.eq_ignore_ascii_case("true") => invalid!(
                "a table in Tenon's format cannot become EXTERNAL, since DROP deletes its files. \
                 Copy it with CREATE EXTERNAL TABLE ... LOCATION ... AS SELECT"
            ),
            (EXTERNAL, _) => {}
            (key, _) if key.starts_with("tenon.") && !OWN.contains(&key) => {
                return Err(unknown("property", key, &OWN));
            }
            _ => _ = definition.properties.insert(key, value),
        }
    }
    settle(definition, details)
}

pub fn unset(
    definition: &mut TableDefinition,
    details: &mut Details,
    keys: &[String],
    if_exists: bool,
) -> Result<()> {
    for key in keys {
        let old = match key.as_str() {
            COMMENT => details.comment.take(),
            _ => definition.properties.remove(key),
        };
        if old.is_none() && !if_exists {
            invalid!("there is no property '{key}'; add IF EXISTS if that is fine");
        }
    }
    settle(definition, details)
}

/// Checks the properties about text, and has new rows hashed as `bucketing_version` says.
fn settle(definition: &mut TableDefinition, details: &Details) -> Result<()> {
    details.text_format(&definition.properties)?;
    let version = definition.hash_version()?;
    definition.layout.bucketing.iter_mut().for_each(|bucketing| bucketing.version = version);
    Ok(())
}
