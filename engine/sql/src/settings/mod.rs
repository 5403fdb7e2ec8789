//! Settings and variables: `SET`, `RESET` and `${...}`.

mod known;

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use tenon_hiveql::Namespace;

pub use self::known::*;
use crate::diagnose::nearest;
use crate::error::invalid;
use crate::plan::{PlanSettings, Sizing};
use crate::{Error, Result};

/// Names with these prefixes are settings, in any case. Others are a user's own, and keep theirs.
const SETTING_PREFIXES: [&str; 4] = ["hive.", "tenon.", "mapred.", "mapreduce."];
const OLD_NAME_OF_REDUCERS: &str = "mapred.reduce.tasks";

const SIZE_UNITS: [(&str, u64); 8] = [
    ("", 1),
    ("b", 1),
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
];

/// The values that a session has been given.
#[derive(Default)]
pub struct Settings {
    configured: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    system: BTreeMap<String, String>,
}

impl Settings {
    /// Sets a setting, or a variable if the key has a prefix such as `hivevar:`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match Namespace::split(key) {
            (Some(Namespace::Env), _) => invalid!("{key} cannot be set; use hivevar: instead"),
            (Some(Namespace::HiveVar), name) => self.variables.insert(name.into(), value.into()),
            (Some(Namespace::System), name) => self.system.insert(name.into(), value.into()),
            (Some(Namespace::HiveConf) | None, name) => {
                let name = canonical(name);
                let value = checked(&name, value)?;
                self.configured.insert(name, value)
            }
        };
        Ok(())
    }

    /// Returns these keys to their defaults, or every setting if there are none.
    pub fn reset(&mut self, keys: &[String]) {
        if keys.is_empty() {
            self.configured.clear();
        }
        for key in keys {
            match Namespace::split(key) {
                (Some(Namespace::HiveVar), name) => self.variables.remove(name),
                (Some(Namespace::System), name) => self.system.remove(name),
                (_, name) => self.configured.remove(&canonical(name)),
            };
        }
    }

    /// The value of a key as `SET` takes it. With no prefix, a setting comes before a variable.
    pub fn get(&self, key: &str) -> Option<String> {
        match Namespace::split(key) {
            (Some(namespace), name) => self.lookup(namespace, name),
            (None, name) => {
                self.lookup(Namespace::HiveConf, name).or(self.lookup(Namespace::HiveVar, name))
            }
        }
    }

    /// The text that replaces `${namespace:name}`.
    pub fn substitute(&self, namespace: Namespace, name: &str) -> Option<String> {
        self.lookup(namespace, name).filter(|_| self.is_on(&SUBSTITUTE))
    }

    fn lookup(&self, namespace: Namespace, name: &str) -> Option<String> {
        match namespace {
            Namespace::HiveVar => self.variables.get(name).cloned(),
            Namespace::System => self.system.get(name).cloned(),
            Namespace::Env => std::env::var(name).ok(),
            Namespace::HiveConf => {
                let name = canonical(name);
                let default = find(&name).map(|setting| setting.default.to_owned());
                self.configured.get(&name).cloned().or(default.filter(|value| !value.is_empty()))
            }
        }
    }

    /// The line that `SET key` prints.
    pub fn show(&self, key: &str) -> String {
        self.get(key)
            .map_or_else(|| format!("{key} is undefined"), |value| format!("{key}={value}"))
    }

    /// The lines that `SET` prints.
    pub fn show_all(&self) -> Vec<String> {
        let defaults = names().filter(|name| self.get(name).is_some()).map(String::from);
        let mut keys: Vec<String> = defaults.chain(self.configured.keys().cloned()).collect();
        keys.extend(self.variables.keys().map(|name| format!("hivevar:{name}")));
        keys.extend(self.system.keys().map(|name| format!("system:{name}")));
        keys.sort();
        keys.dedup();
        keys.iter().map(|key| self.show(key)).collect()
    }

    /// A setting's value, in lower case if it has been set.
    pub fn text(&self, setting: &Setting) -> &str {
        self.configured.get(setting.name).map_or(setting.default, String::as_str)
    }

    pub fn is_on(&self, setting: &Setting) -> bool {
        self.text(setting) == "true"
    }

    /// A setting's number, unless it is unset or negative.
    pub fn count(&self, setting: &Setting) -> Option<u64> {
        self.text(setting).parse().ok()
    }

    pub fn bytes(&self, setting: &Setting) -> Option<u64> {
        parse_size(self.text(setting))
    }

    /// Whether a check of strict mode applies. As in Hive, `hive.mapred.mode` decides if it is set.
    fn is_strict(&self, checks: &[Setting]) -> bool {
        match self.text(&MODE) {
            "" => checks.iter().any(|check| self.is_on(check)),
            mode => mode == "strict",
        }
    }

    pub fn refuses_unlimited_order(&self) -> bool {
        self.is_strict(&[CHECK_ORDER_LIMIT, CHECK_LARGE_QUERY])
    }

    /// What the settings ask of scans and joins.
    pub fn for_planning(&self) -> PlanSettings {
        let reducers = self.count(&REDUCERS).filter(|count| *count > 0);
        PlanSettings {
            strategy: Some(self.text(&JOIN_STRATEGY).to_owned()).filter(|name| name != "auto"),
            smb: self.is_on(&HINTED_SMB) || self.is_on(&AUTO_SMB),
            bucket_map: self.is_on(&BUCKET_MAP),
            auto_map: self.is_on(&AUTO_MAP),
            enforce_smb: self.is_on(&ENFORCE_SMB),
            enforce_bucket_map: self.is_on(&ENFORCE_BUCKET_MAP),
            refuse_products: self.is_strict(&[CHECK_PRODUCTS]),
            need_partition_filter: self.is_strict(&[CHECK_PARTITION_FILTER, CHECK_LARGE_QUERY]),
            share_scans: self.is_on(&SHARE_SCANS),
            parallel: self.is_on(&PARALLEL),
            reducers: reducers.map(|count| u32::try_from(count).unwrap_or(u32::MAX)),
            cluster: None,
        }
    }

    /// How to size the tasks of a cluster that runs this many at once.
    pub fn sizing(&self, slots: u64) -> Sizing {
        Sizing { slots, task_rows: self.count(&TASK_ROWS), reducers: self.for_planning().reducers }
    }

    /// Those of Tenon's settings that have been set. A user's others may hold secrets.
    pub fn own(&self) -> Vec<(String, String)> {
        let known = self.configured.iter().filter(|(name, _)| find(name).is_some());
        known.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

fn canonical(name: &str) -> String {
    match name.to_lowercase() {
        lower if lower == OLD_NAME_OF_REDUCERS => REDUCERS.name.into(),
        lower if SETTING_PREFIXES.iter().any(|prefix| lower.starts_with(prefix)) => lower,
        _ => name.into(),
    }
}

fn find(name: &str) -> Option<&'static Setting> {
    all().find(|setting| setting.name == name)
}

/// The value to keep for a setting, if it can have that value.
fn checked(name: &str, written: &str) -> Result<String> {
    let Some(setting) = find(name) else {
        if !name.starts_with("tenon.") {
            return Ok(written.into());
        }
        let own: Vec<_> = names().filter(|name| name.starts_with("tenon.")).collect();
        let hint = match nearest(name, &own) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("Tenon's settings are {}", own.join(", ")),
        };
        let message = format!("there is no setting {name}");
        return Err(Error::Name { name: name.into(), message, hint: Some(hint) });
    };
    let value = written.trim().trim_matches(['\'', '"']).to_lowercase();
    let expected = match setting.values {
        Values::Flag if value != "true" && value != "false" => "true or false".into(),
        Values::Integer if value.parse::<i64>().is_err() => "a whole number".into(),
        Values::Count if value.parse::<NonZeroU64>().is_err() => "a whole number above 0".into(),
        Values::Size if parse_size(&value).is_none() => "a size such as 128MB".into(),
        // Many scripts spell it so, and Hive takes any word but `strict` to mean it.
        Values::OneOf([.., "nonstrict"]) if ["nostrict", "nonstrick"].contains(&&*value) => {
            return Ok("nonstrict".into());
        }
        Values::OneOf(choices) if !choices.contains(&&*value) => {
            format!("one of {}", choices.join(", "))
        }
        Values::Only(allowed, why) if !allowed.contains(&&*value) => {
            return Err(Error::Unsupported(format!("{name}={written} is not supported: {why}")));
        }
        _ => return Ok(value),
    };
    invalid!("{name} must be {expected}, not '{written}'")
}

fn parse_size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(|character: char| !character.is_ascii_digit());
    let unit = text[digits.len()..].trim();
    let (_, scale) = SIZE_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(*scale).filter(|bytes| *bytes > 0)
}
