//! Names and text, spelt so that the parser reads back exactly what was given.

/// A name in backticks.
pub fn backticked(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A string literal. `${` is escaped too, so that no variable is substituted into it.
pub fn quoted(text: &str) -> String {
    format!("'{}'", escaped(text).replace('\'', "\\'").replace("${", "\\044{"))
}

/// Text with no tab, line break or other control character, as a string literal would spell it.
pub fn escaped(text: &str) -> String {
    let mut spelt = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '\t' | '\n' | '\r' => spelt.extend(character.escape_default()),
            _ if character.is_ascii_control() => spelt += &format!("\\{:03o}", character as u32),
            _ => spelt.push(character),
        }
    }
    spelt
}
