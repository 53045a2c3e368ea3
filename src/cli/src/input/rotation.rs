//! The names that rotation gives to the files of one log.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::Regex;

/// Where a file stands among those of its log. Older is less.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    Numbered(Reverse<u32>),
    /// The numbers of a date, and of the time or the counter after it.
    Dated(Vec<u64>),
    Current,
}

struct Name {
    /// The path of the log itself.
    log: PathBuf,
    age: Age,
    is_archive: bool,
    /// Whether it is a rotation even if the log is not there beside it. `node.1.log` and `out.7` may be anything.
    is_certain: bool,
}

impl Name {
    fn of(path: &Path) -> Self {
        static ROTATED: LazyLock<Regex> = LazyLock::new(|| {
            let date = r"(?:(?:19|20)[0-9]{2}[-_.]?[01][0-9][-_.]?[0-3][0-9]|1[0-9]{9})(?:[-_.:T]?[0-9]{1,9})*";
            // With Unicode, it would take as long to compile as a small trace takes to check.
            let pattern = format!(r"(?-u)^(?:(.*?)(?:^|[-_.])({date})|(.+)\.([0-9]{{1,3}}))(\.[A-Za-z][A-Za-z0-9]*)?$");
            Regex::new(&pattern).expect("a valid pattern")
        });
        let whole = path.file_name().unwrap_or_default().to_string_lossy();
        let unpacked = [".gz", ".zst", ".xz", ".bz2", ".lz4"].iter().find_map(|ending| whole.strip_suffix(ending));
        let (name, is_archive) = (unpacked.unwrap_or(&whole), unpacked.is_some());
        // To compile the pattern and to find its groups takes long, and most names have no number where it would be.
        let ends_in_digit = |text: &str| text.ends_with(|c: char| c.is_ascii_digit());
        let has_number = ends_in_digit(name) || name.rsplit_once('.').is_some_and(|parts| ends_in_digit(parts.0));
        let Some(parts) =
            (has_number && ROTATED.is_match(name.as_bytes())).then(|| ROTATED.captures(name.as_bytes())).flatten()
        else {
            return Self { log: path.with_file_name(name), age: Age::Current, is_archive, is_certain: true };
        };
        let [dated, date, numbered, number, ending] =
            [1, 2, 3, 4, 5].map(|at| parts.get(at).map_or("", |part| &name[part.range()]));
        let numbers = || date.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
        Self {
            log: path.with_file_name(format!("{dated}{numbered}{ending}")),
            age: number.parse().map_or_else(|_| Age::Dated(numbers()), |number| Age::Numbered(Reverse(number))),
            is_archive,
            is_certain: !date.is_empty() || ending.is_empty() && (is_archive || numbered.contains('.')),
        }
    }
}

pub fn is_archive(path: &Path) -> bool {
    Name::of(path).is_archive
}

/// The name of the log that `path` is a file of. `has_rotations` says that others have been found beside it.
pub fn origin(path: &Path, has_rotations: bool) -> String {
    let name = Name::of(path);
    let log = if name.is_certain || has_rotations { &name.log } else { path };
    log.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The path of the log that these `files` are of, oldest first. No file may have that name.
pub fn log_of(files: &[&Path]) -> PathBuf {
    let (last, name) = (files[files.len() - 1], Name::of(files[files.len() - 1]));
    if name.age != Age::Current && (name.is_certain || files.len() > 1) { name.log } else { last.into() }
}

/// The logs that `paths` make up, each with its files oldest first, in the order in which they are first named.
pub fn logs(paths: &[PathBuf]) -> Vec<Vec<&Path>> {
    if let [only] = paths {
        return vec![vec![only]];
    }
    let (mut families, here) =
        (HashMap::<PathBuf, Vec<(usize, Name)>>::default(), std::env::current_dir().unwrap_or_default());
    for (at, name) in paths.iter().map(|path| Name::of(path)).enumerate() {
        families.entry(here.join(&name.log)).or_default().push((at, name));
    }
    let mut logs: Vec<Vec<usize>> = Vec::new();
    for family in families.into_values() {
        let (is_log, mut files) = (family.iter().any(|(_, name)| name.is_certain), BTreeMap::new());
        for (at, name) in family {
            // A second file of the same age is a copy, and its records must not count twice.
            if !is_log || *files.entry(name.age).or_insert(at) != at {
                logs.push(vec![at]);
            }
        }
        logs.extend(is_log.then(|| files.into_values().collect()));
    }
    logs.sort_by_key(|files| files.iter().min().copied());
    logs.into_iter().map(|files| files.into_iter().map(|at| paths[at].as_path()).collect()).collect()
}

/// The rotations of `log` that lie beside it, oldest first. Of one that is being compressed, the original counts.
pub fn beside(log: &Path) -> BTreeMap<Age, PathBuf> {
    let Ok(log) = log.canonicalize().or_else(|_| std::path::absolute(log)) else { return BTreeMap::new() };
    let entries = log.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let files = entries.map(|entry| (Name::of(&entry.path()), entry.path()));
    let mut files: Vec<_> =
        files.filter(|(name, path)| name.log == log && name.age != Age::Current && path.is_file()).collect();
    files.sort_by_key(|(name, _)| !name.is_archive);
    files.into_iter().map(|(name, path)| (name.age, path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Logs are apart by `|`.
    #[track_caller]
    fn assert_logs(given: &str, expected: &str) {
        let paths: Vec<PathBuf> = given.split(' ').map(PathBuf::from).collect();
        let shown = |files: Vec<&Path>| files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>().join(" ");
        assert_eq!(logs(&paths).into_iter().map(shown).collect::<Vec<_>>().join(" | "), expected);
    }

    #[test]
    fn rotations_come_oldest_first() {
        assert_logs("a.log a.log.1 a.log.10.gz a.log.2.gz", "a.log.10.gz a.log.2.gz a.log.1 a.log");
        assert_logs("syslog.1 syslog.2.gz", "syslog.2.gz syslog.1");
        assert_logs("a.log a.1.log ./a.2.log", "./a.2.log a.1.log a.log");
        assert_logs("a.log a.log-20260302 a.log-20260301.zst", "a.log-20260301.zst a.log-20260302 a.log");
        assert_logs(
            "a.log a-2026-03-01-10.log.gz a-2026-03-01-9.log.gz",
            "a-2026-03-01-9.log.gz a-2026-03-01-10.log.gz a.log",
        );
        assert_logs("0.log 0.log.20260301-100000.gz", "0.log.20260301-100000.gz 0.log");
        assert_logs(
            "pg-2026-03-02_000000.csv pg-2026-03-01_120000.csv",
            "pg-2026-03-01_120000.csv pg-2026-03-02_000000.csv",
        );
        assert_logs("2026-03-02.log 2026-03-01.log", "2026-03-01.log 2026-03-02.log");
    }

    #[test]
    fn other_files_stay_apart() {
        assert_logs("b.log a.log.1 x/b.log.1 a.log", "b.log | a.log.1 a.log | x/b.log.1");
        assert_logs("node.1.log node.2.log out.7 out.8", "node.1.log | node.2.log | out.7 | out.8");
        assert_logs("a.log a.log a.log.gz a.log.1234", "a.log | a.log | a.log.gz | a.log.1234");
    }
}
