//! A check on a cluster gives what the command gives. The host here is one thread; tests/python runs the same on Spark.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};
use tracemon_cli::commands::cluster::{Sizes, start_driver, start_worker};
use tracemon_cli::task::{Label, Produced, Task};
use tracemon_compiler::{Source, compile, files};
use tracemon_random_tests::{pick, rules};

use crate::{Folder, Run, finish, seeds, tracemon};

type Block = (Label, Vec<u8>);

#[derive(Default)]
struct Host {
    files: Vec<Vec<u8>>,
    kept: Vec<Block>,
    /// The block of the map step that gets lost on its way.
    loses: Option<usize>,
    /// How often the map step has run, and how many ranges it had last.
    runs: usize,
    ranges: usize,
    warnings: Vec<String>,
}

fn wait(task: &Task) -> Produced {
    std::iter::repeat_with(|| task.wait(Duration::from_secs(1))).flatten().next().expect("an endless iterator")
}

fn work(setup: &Value, inputs: impl IntoIterator<Item = Vec<u8>>) -> Result<Vec<Block>, String> {
    let (task, mut blocks) = (start_worker(setup.as_str().expect("text").into()).expect("a thread"), Vec::new());
    for input in inputs.into_iter().map(Some).chain([None]) {
        input.map_or_else(|| task.close(), |input| task.give(&input));
        let produced = wait(&task);
        blocks.extend(produced.blocks().map(|(label, block)| (label, block.to_vec())));
        if produced.status.is_some_and(|status| status != 0) {
            return Err(String::from_utf8_lossy(&produced.messages).into());
        }
    }
    Ok(blocks)
}

fn each(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

impl Host {
    fn read(&self, reading: &Value) -> Result<Vec<Block>, String> {
        let bytes = |read: &Value| {
            let [file, offset, len] = [0, 1, 2].map(|at| read[at].as_u64().expect("a number") as usize);
            self.files[file][offset..offset + len].to_vec()
        };
        let inputs = each(&reading["units"]).iter().flat_map(|unit| {
            [unit["work"].as_str().expect("text").into()].into_iter().chain(each(&unit["reads"]).iter().map(bytes))
        });
        work(&reading["setup"], inputs)
    }

    fn list(&mut self, given: &str, sources: &[Value]) -> Block {
        let named = given.split_once('=').filter(|(name, _)| sources.contains(&json!(name)));
        let name = named.map_or(given, |it| it.1);
        self.files.push(std::fs::read(name).expect("a trace"));
        let file = Path::new(name).metadata().expect("a trace");
        let written = file.modified().expect("a date").duration_since(UNIX_EPOCH).expect("after 1970").as_millis();
        let listed = json!({"name": name, "source": named.map(|it| it.0), "len": file.len(), "written": written});
        ([0; 3], listed.to_string().into())
    }

    fn answer(&mut self, request: &Value) -> Result<Vec<Block>, String> {
        let kept = |host: &Self, kind| host.kept.iter().filter(|block| block.0[0] == kind).cloned().collect();
        Ok(match request["do"].as_str().expect("a request") {
            "list" => {
                let (paths, sources) = (each(&request["paths"]).iter(), each(&request["sources"]));
                paths.map(|path| self.list(path.as_str().expect("text"), sources)).collect()
            }
            "read" => self.read(request)?,
            "check" => {
                (self.runs, self.ranges) = (self.runs + 1, each(&request["map"]["units"]).len());
                let mut blocks = self.read(&request["map"])?;
                blocks.sort();
                self.loses.into_iter().for_each(|lost| _ = blocks.remove(lost));
                self.kept = work(&request["reduce"], blocks.into_iter().map(|block| block.1))?;
                // A cluster gives its results in any order.
                self.kept.reverse();
                kept(self, 0)
            }
            "fetch" => kept(self, 1),
            _ => {
                self.warnings.extend(request["text"].as_str().map(String::from));
                Vec::new()
            }
        })
    }

    fn check(&mut self, words: &[String], shards: usize, range: u64) -> Run {
        let sizes = Sizes { shards, range, findings: u64::MAX };
        let driver = start_driver(words.into(), sizes, tracemon::MONITORS).expect("a thread");
        let mut run = Run { status: 2, out: String::new(), err: String::new() };
        loop {
            let (produced, mut answer) = (wait(&driver), Vec::new());
            run.out += &String::from_utf8_lossy(&produced.output);
            run.err += &String::from_utf8_lossy(&produced.messages);
            for (_, request) in produced.blocks() {
                match self.answer(&serde_json::from_slice(request).expect("JSON")) {
                    Ok(blocks) => answer = blocks,
                    Err(err) => return Run { err, ..run },
                }
            }
            if let Some(status) = produced.status {
                return Run { status: status.into(), ..run };
            }
            for (_, part) in answer {
                driver.give(&part);
                wait(&driver);
            }
            driver.give(b"");
        }
    }
}

/// A cluster does not read the trace again for the late answer to a missed deadline. Those rows also set the indentation.
fn without_answers(run: Run) -> Run {
    static ROWS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"\\n +answer( \| it |.*?\\n +\| it came )[^\\]*", r"\\n +"].map(|row| Regex::new(row).expect("an expression"))
    });
    Run { out: ROWS[1].replace_all(&ROWS[0].replace_all(&run.out, ""), r"\n ").into(), ..run }
}

/// One check, with what the command says of it.
struct Case {
    words: Vec<String>,
    expected: Run,
}

impl Case {
    fn new(output: &str, words: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        let words = words.into_iter().map(|word| word.into().display().to_string());
        let words: Vec<String> = words.chain([format!("--output={output}")]).collect();
        let command = ["check", "--engine=interpreted"].into_iter().chain(words.iter().map(String::as_str));
        Self { expected: without_answers(finish(&mut tracemon(".".as_ref(), command), b"")), words }
    }

    /// With the JSON output, the text report and the errors.
    fn of(rules: &str, traces: &[(&str, &[u8])], options: &[&str]) -> (Self, Folder) {
        let folder = Folder::with(&[&[("rules.mon", rules.as_bytes())], traces].concat());
        let files = ["rules.mon"].into_iter().chain(traces.iter().map(|it| it.0)).map(|name| folder.path(name));
        (Self::new("both", files.chain(options.iter().map(PathBuf::from))), folder)
    }

    #[track_caller]
    fn assert_same(&self, shards: usize, range: u64) -> Host {
        let mut host = Host::default();
        let (run, Self { words, expected }) = (without_answers(host.check(&self.words, shards, range)), self);
        let [own, theirs] = [&run, expected].map(|run| run.to_string().replace("\\n", "\n"));
        let first = own.lines().zip(theirs.lines()).find(|(own, theirs)| own != theirs);
        let rules = || std::fs::read_to_string(&words[0]).unwrap_or_default();
        let trace = || String::from_utf8_lossy(&host.files[0][..host.files[0].len().min(4000)]).into_owned();
        assert!(
            run == *expected,
            "{words:?}, {shards} shards, ranges of {range}\n{}\n{}\n{first:#?}",
            rules(),
            trace()
        );
        host
    }
}

#[test]
fn random_rules_on_tiny_ranges() {
    let is_valid = |text: &str| {
        let source = Source { path: String::new(), identity: String::new(), text: text.into() };
        compile(source, &mut files::Disk, &[]).program.is_some()
    };
    let (mut violations, mut ranges, mut whole, mut all) = (0, 0, 0, 0);
    for seed in 0..seeds(24) as u64 {
        let (rules, mut rng) = (rules::file(seed, is_valid), Rng::with_seed(seed));
        for _ in 0..4 {
            let trace = rules::trace(seed, &mut rng);
            let options = pick(&mut rng, &[&[][..], &["--open-end"], &["--max-skew=2s"]]);
            let (case, _folder) = Case::of(&rules, &[("trace", trace.as_bytes())], options);
            let host = case.assert_same(rng.usize(2..6), rng.u64(60..200));
            violations += case.expected.objects("violation").len();
            (ranges, whole, all) =
                (ranges + host.ranges, whole + host.warnings.len(), all + rules.matches("rule ").count());
        }
    }
    assert!(violations > 500 && ranges > 200 && whole * 4 < all * 3, "{violations}, {ranges}, {whole} of {all}");
}

#[test]
fn the_traces_of_all_behaviour_cases() {
    let mut checked = 0;
    for file in files::mon_files("tests/engines/cases".as_ref()).expect("the cases") {
        let program = compile(files::read(&file).expect("a case"), &mut files::Disk, &[]).program.expect("valid");
        for test in &program.tests {
            let folder = Folder::with(&[]);
            let traces = test.traces.iter().enumerate().map(|(at, (source, text))| {
                let (path, source) = (folder.path(&format!("trace{at}")), &program.outline.sources[*source].name);
                std::fs::write(&path, text).expect("a file");
                if source.is_empty() { path } else { format!("{source}={}", path.display()).into() }
            });
            let case = Case::new("json", [file.clone()].into_iter().chain(traces));
            case.assert_same(3, 16 + checked % 4 * 24);
            checked += 1;
        }
    }
    assert!(checked > 150, "{checked}");
}

/// Stamps that are late, that jump, that lack a year or a date, and that occur twice in autumn.
#[test]
fn stamps_depend_on_earlier_ranges() {
    let rules = [
        "rule r per k { after a expect b within 10m }",
        "rule r per k { state Idle { on a -> Busy }\n state Busy { on b -> Idle\n on timeout 7m { fail \"slow\"; -> Late } }\n state Late { on b -> Idle\n on timeout 5m { fail \"lost\"; -> Idle } } }",
        "rule r per k { before b require a }\nrule s per k { after a forbid a until b }",
        "rule r { never b(k: 1, time) }",
    ];
    let (mut rng, mut errors) = (Rng::with_seed(1), 0);
    for round in 0..seeds(96) {
        let (form, zone) =
            pick(&mut rng, &[("%m-%d %T", "UTC"), ("%m-%d %T", ""), ("%T", ""), ("%F %T", "Europe/Berlin")]);
        let head = format!("timestamps \"{form}\"\nprefix(time) = \"{{time}} \"\nevent a(k: int) = \"a {{k}}\"\n");
        let rules = format!("{head}event b(k: int) = \"b {{k}}\"\n{}\n", rules[round % 4]);
        let (mut days, mut seconds, mut trace) = (pick(&mut rng, &[0, 3]), 7000, String::new());
        for _ in 0..80 {
            seconds += pick(&mut rng, &[0, 0, 1, 1, 5, 20, 60, 60, 200, 200, -1, -20]);
            seconds += if rng.u8(..25) == 0 { pick(&mut rng, &[-3500, -400, -9000, 30_000]) } else { 0 };
            days += usize::from(rng.u8(..30) == 0);
            let (date, time) =
                (["10-25", "10-26", "12-31", "01-01", "02-28", "03-01", "07-01"][days % 7], seconds as u32 % 86_400);
            let date = match form {
                "%T" => String::new(),
                "%m-%d %T" => format!("{date} "),
                _ => format!("2026-{date} "),
            };
            let (name, key) = (pick(&mut rng, &["a", "b", "other"]), rng.u8(..6));
            trace += &format!("{date}{:02}:{:02}:{:02} {name} {key}\n", time / 3600, time / 60 % 60, time % 60);
        }
        let zone = format!("--timezone={zone}");
        let options: Vec<&str> = [zone.as_str()].into_iter().filter(|option| !option.ends_with('=')).collect();
        let (case, _folder) = Case::of(&rules, &[("a.log", trace.as_bytes())], &options);
        assert!(case.assert_same(rng.usize(1..5), rng.u64(60..700)).ranges > 1, "{}", case.expected);
        errors += case.expected.err.matches("the stamp").count();
    }
    assert!(errors > 50, "{errors}");
}

const NOTES: &str =
    "event note(id: int, text) = { kind: \"note\" }\nrule once per id { after note(text) forbid note }\n";

#[test]
fn a_cut_within_a_quoted_cell_is_found_out() {
    let (mut rng, mut repeated) = (Rng::with_seed(2), 0);
    for _ in 0..seeds(30) {
        let mut trace = String::from("A title\nkind,id,text\n");
        for _ in 0..30 {
            let lines = ["note,1,inside\n", "more\r\n", "\"\"quoted\"\"\n", "note,2,\"\"\n", "\n"];
            let cell: String = (0..pick(&mut rng, &[0, 0, 1, 6])).map(|_| pick(&mut rng, &lines)).collect();
            trace += &format!("note,{},\"{cell}\"\n", rng.u8(..20));
        }
        let (case, _folder) = Case::of(&format!("format csv\n{NOTES}"), &[("a.csv", trace.as_bytes())], &[]);
        repeated += usize::from(case.assert_same(3, rng.u64(30..300)).runs > 1);
    }
    assert!(repeated > 5, "{repeated}");
}

#[test]
fn files_of_every_kind() {
    let rules =
        "continuation \" {_}\"\nevent e(id: int, text) = \"e {id} {text}\"\nrule r per id { after e(text) forbid e }\n";
    let text: String =
        (0..60).map(|n| format!("e {} \x1b[1mfirst\x1b[0m\n{}", n % 25, "\x1b[0m more\n\n".repeat(n % 3))).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(text.as_bytes()).expect("room");
    let gzip = gzip.finish().expect("room");
    let utf16 = crate::utf16(&text);
    let (crlf, cr) = (text.replace('\n', "\r\n"), text.replace('\n', "\r"));
    let ranges = |traces: &[(&str, &[u8])]| Case::of(rules, traces, &[]).0.assert_same(3, 100).ranges;
    assert!(ranges(&[("a.log", text.trim_end().as_bytes())]) > 10);
    assert!(ranges(&[("a.log", crlf.as_bytes())]) > 10);
    assert!(
        ranges(&[("a.log", text.as_bytes()), ("empty.log", b""), ("a.log.2.gz", &gzip), ("a.log.1", b"e 3 x")]) > 10
    );
    let folder = Folder::with(&[("rules.mon", rules.as_bytes()), ("a.log", cr.as_bytes())]);
    assert_eq!(Case::new("json", ["rules.mon", "a.log"].map(|name| folder.path(name))).assert_same(3, 100).ranges, 1);
    for whole in [&utf16, &gzip] {
        assert_eq!(ranges(&[("a.log", whole)]), 1);
    }
    let (cut_off, _folder) = Case::of(rules, &[("a.log.1.gz", &gzip[..gzip.len() - 4]), ("a.log", b"e 1 x\n")], &[]);
    cut_off.expected.assert_refused("cannot read on");
    cut_off.assert_same(3, 100);
    Case::of(rules, &[("a.zip", b"PK\x03\x04 and so on")], &[]).0.assert_same(3, 100);

    let objects: Vec<_> = (0..40).map(|n| format!(r#"{{"kind": "note", "id": {}, "text": "{n}"}}"#, n % 9)).collect();
    for (trace, is_cut) in [(objects.join("\n"), true), (format!("[{}]", objects.join(", ")), false)] {
        let (case, _folder) = Case::of(&format!("format json\n{NOTES}"), &[("a.json", trace.as_bytes())], &[]);
        assert_eq!(case.assert_same(2, 100).ranges > 1, is_cut);
    }
}

#[test]
fn a_file_that_depends_on_the_rotation_before_it_is_read_with_that() {
    let (lines, parts) = ("continuation \"\\t{_}\"\nevent bad = \"a{_}b\"", "envelope cri\nevent bad = \"a b\"");
    let cases = [
        (lines, "a\n", "\tb\n", true),
        (lines, "a\n\tb\n", "\nc\n", false),
        (parts, "2026-03-01T10:00:00Z stdout P a\n", "2026-03-01T10:00:00Z stdout F  b\n", true),
        (parts, "2026-03-01T10:00:00Z stdout F a b\n", "2026-03-01T10:00:00Z stdout F c\n", false),
        ("event bad(x: int)", "event,y,x\nok,a,1\n", "bad,b,2\n", true),
        ("event bad(x: int)", "x,event\n1,ok\n", "x,event\n2,bad\n", false),
    ];
    for (events, older, newer, is_one_task) in cases {
        let rules = format!("{events}\nrule r {{ never bad }}");
        let (case, _folder) = Case::of(&rules, &[("a.log.1", older.as_bytes()), ("a.log", newer.as_bytes())], &[]);
        assert_eq!(case.expected.objects("violation").len(), 1, "{}", case.expected);
        let warnings = case.assert_same(2, 100).warnings;
        assert_eq!(warnings.iter().any(|text| text.starts_with("the whole check")), is_one_task, "{newer}");
    }
}

/// So many that the command sorts them in instalments, and that a range has several pieces.
#[test]
fn many_violations_at_the_end_keep_their_order() {
    let events = "event a(x: int, y: int, text)\nevent b(x: int, y: int)\n";
    let rules = format!(
        "{events}rule r per x {{ after a expect b\n after a(y) expect b(y) }}\nrule s per y {{ after a expect b }}\n"
    );
    let trace: String = (0..7000).map(|n| format!("a,{},{},{}\n", n % 5000, n * 7 % 6000, "x".repeat(200))).collect();
    let (case, _folder) = Case::of(&rules, &[("a.csv", trace.as_bytes())], &[]);
    assert!(case.expected.out.lines().count() > 1 << 14);
    case.assert_same(2, 1 << 20);
}

#[test]
fn the_spelling_of_a_number_does_not_pick_its_shard() {
    let rules = "event a(x: int) = \"a {x}\"\nrule r per x { after a forbid a }\n";
    let trace: String = (0..20).map(|n| format!("a {n}\na {n:03}\n")).collect();
    let (case, _folder) = Case::of(rules, &[("a.log", trace.as_bytes())], &[]);
    assert_eq!(case.expected.objects("violation").len(), 20);
    case.assert_same(4, 100);
}

#[test]
fn a_lost_block_is_an_error() {
    let rules = "event a(x: int)\nrule r per x { after a forbid a }\n";
    let (case, _folder) = Case::of(rules, &[("a.csv", b"a,1\na,2\na,3\na,4\na,5\na,6\na,7\na,8\n")], &[]);
    let blocks = 2 * case.assert_same(2, 10).ranges;
    assert!(blocks > 4);
    for lost in 0..blocks {
        let run = Host { loses: Some(lost), ..Host::default() }.check(&case.words, 2, 10);
        run.assert_refused("the cluster has lost");
    }
}
