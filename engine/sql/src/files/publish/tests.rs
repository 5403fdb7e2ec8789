use super::journal::JOURNAL;
use super::*;
use crate::files::tests::{assert_fails, folder_with};
use crate::files::{find_files, list_folder};

/// Everything under a folder, hidden or not: `name:content` for a file, `name/` for an empty folder.
fn tree(root: &Path) -> Vec<String> {
    let describe = |path: PathBuf| match name_of(&path) {
        name if path.is_file() => vec![format!("{name}:{}", fs::read_to_string(&path).unwrap())],
        name if tree(&path).is_empty() => vec![format!("{name}/")],
        name => tree(&path).iter().map(|inner| format!("{name}/{inner}")).collect(),
    };
    entries(root).unwrap().into_iter().flat_map(describe).collect()
}

impl Staging {
    fn begin(mut self, replaced: &[PathBuf]) -> Result<Publication> {
        replaced.iter().for_each(|path| self.replace(path));
        Publication::begin(vec![self], |_| Ok(()))
    }

    fn overwrite(self, replaced: &[PathBuf]) -> Result<()> {
        self.begin(replaced)?.commit()
    }
}

fn staged(target: &Path, files: &[(&str, u32)]) -> Staging {
    let staging = Staging::new(target).unwrap();
    for (partition, bucket) in files {
        fs::write(staging.file(&Path::new(partition).join(format!("{bucket:06}_0"))), "new")
            .unwrap();
    }
    staging
}

#[test]
fn appends_take_hives_next_free_names_even_at_the_same_time() {
    let folder = folder_with(&[("000003_0", "old"), ("notes.txt", "mine")]);
    let (one, other) =
        (staged(folder.path(), &[("", 3)]), staged(folder.path(), &[("", 3), ("k=1", 0)]));
    other.overwrite(&[]).unwrap();
    one.overwrite(&[]).unwrap();
    assert_eq!(
        tree(folder.path()),
        [
            "000003_0:old",
            "000003_0_copy_1:new",
            "000003_0_copy_2:new",
            "k=1/000000_0:new",
            "notes.txt:mine"
        ]
    );
}

#[test]
fn an_overwrite_replaces_only_the_data_files_of_its_folders() {
    let spark = "k=1/part-00000-3f1c9a2e-77aa-4c1b-9d0e-0123456789ab_00003.c000.snappy.parquet";
    let files = ["_SUCCESS", "k=1/000000_0", "k=1/.000000_0.crc", spark, "k=2/000001_0_copy_1.gz"];
    let folder = folder_with(&files.map(|name| (name, "old")));
    staged(folder.path(), &[("k=1", 0)]).overwrite(&["k=1".into()]).unwrap();
    assert_eq!(
        tree(folder.path()),
        ["_SUCCESS:old", "k=1/000000_0:new", "k=2/000001_0_copy_1.gz:old"]
    );
    staged(folder.path(), &[]).overwrite(&[PathBuf::new()]).unwrap();
    assert_eq!(tree(folder.path()), ["_SUCCESS:old"]);
}

#[test]
fn a_refused_failed_or_dropped_write_changes_nothing() {
    for own in
        ["notes.txt", "000000_0.bak", "part-00000-notes.txt", "202401_report", "photos/000000_0"]
    {
        let folder = folder_with(&[("000000_0", "old"), (own, "mine")]);
        let before = tree(folder.path());
        let outcome = staged(folder.path(), &[("", 0)]).overwrite(&[PathBuf::new()]);
        assert_fails(outcome, &[own.split('/').next().unwrap()]);
        assert_eq!(tree(folder.path()), before);
    }
    let folder = folder_with(&[("k=1/000000_0", "old"), ("k=3", "a file")]);
    let before = tree(folder.path());
    let blocked = staged(folder.path(), &[("k=1", 0), ("k=2", 0), ("k=3", 0)]);
    assert_fails(blocked.overwrite(&["k=1".into()]), &["k=3"]);
    assert_fails(staged(folder.path(), &[("../out", 0)]).overwrite(&[]), &["leads out"]);
    drop(staged(&folder.path().join("new/deep"), &[("", 0)]));
    assert_eq!(tree(folder.path()), before);
}

#[test]
fn a_crash_after_any_move_is_undone_by_the_next_reader() {
    for moves_made in 0..=4 {
        let folder = folder_with(&[("000000_0", "a"), ("000001_0", "b")]);
        let mut staging = staged(folder.path(), &[("", 0), ("", 2)]);
        staging.replace(Path::new(""));
        let (removals, additions) = staging.plan().unwrap();
        let moves = [removals, additions].concat();
        let journal = folder.path().join(&staging.hidden).join(JOURNAL);
        fs::write(journal, serde_json::to_vec(&moves).unwrap()).unwrap();
        for (from, to) in &moves[..moves_made] {
            fs::rename(folder.path().join(from), folder.path().join(to)).unwrap();
        }
        drop(staging);
        assert_eq!(list_folder(folder.path()).unwrap().len(), 2);
        assert_eq!(tree(folder.path()), ["000000_0:a", "000001_0:b"]);
    }
}

#[test]
fn moves_are_undone_unless_they_are_committed_or_confirmed() {
    let folder = folder_with(&[("000000_0", "old")]);
    let begin = || staged(folder.path(), &[("k=1", 0)]).begin(&[PathBuf::new()]).unwrap();
    drop(begin());
    assert_eq!(tree(folder.path()), ["000000_0:old"]);

    let publication = begin();
    let journals = publication.journals();
    publication.leave_open();
    confirm(&journals[0]).unwrap();
    assert_eq!(list_folder(folder.path()).unwrap().len(), 1);
    drop(staged(folder.path(), &[]));
    assert_eq!(tree(folder.path()), ["k=1/000000_0:new"]);
}

#[test]
fn loaded_files_move_aside_without_replacing_any() {
    let folder = folder_with(&[("a.csv.gz", "new"), ("_loaded/a.csv.gz", "old"), ("k=1/b", "b")]);
    let location = folder.path().to_str().unwrap();
    move_to_loaded(&find_files(location).unwrap()).unwrap();
    assert_eq!(
        tree(folder.path()),
        ["_loaded/a.csv.gz:old", "_loaded/a_copy_1.csv.gz:new", "k=1/_loaded/b:b"]
    );
    assert_fails(find_files(location), &["no files match", "_loaded"]);
}
