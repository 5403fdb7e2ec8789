//! Every command of the tutorial prints what the tutorial shows.

use std::env;
use std::path::Path;

use crate::place::{Place, Ran, TENON};

const TUTORIAL: &str = include_str!("../../../../docs/tutorial.md");

/// The language and the text of each fenced block.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    TUTORIAL.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A block of `sh` is followed by a block of `text` with all that it prints, if it prints anything.
#[test]
fn the_tutorial_is_true() {
    let place = Place::new();
    let folder = Path::new(TENON).parent().unwrap();
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    let mut blocks = blocks().peekable();
    assert!(blocks.peek().is_some());
    while let Some((language, commands)) = blocks.next() {
        assert_eq!(language, "sh", "{commands}");
        let shown = blocks.next_if(|(language, _)| *language == "text").unwrap_or_default().1;
        let mut shell = place.program("sh");
        shell.env("PATH", &path).args(["-ec", &format!("exec 2>&1\n{commands}")]);
        let ran = Ran::from(shell.output().unwrap());
        assert_eq!((ran.out.as_str(), ran.status), (shown, Some(0)), "{commands}");
    }
}
