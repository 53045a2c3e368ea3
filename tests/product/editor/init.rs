//! `tracemon init`.

use std::io::Write;

use crate::monitors::{sample, shipped};
use crate::{Folder, read, run};

const JOBS: &str = "tests/product/editor/logs/jobs.log";

/// The draft for a log. It must compile without a word and read the log, and its rule must pass its test.
#[track_caller]
fn draft(name: &str, log: &[u8]) -> String {
    let (folder, shown) = (Folder::with(&[(name, log)]), String::from_utf8_lossy(&log[..log.len().min(3000)]));
    let made = folder.run(&format!("init {name}"));
    assert!(made.status == 0 && !made.err.contains("cannot be read"), "{shown}\n{made}");
    assert!(!made.out.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{made:?}");
    let (head, rule) = made.out.split_at(made.out.find("\n// rule ").unwrap_or_else(|| panic!("{shown}\n{made}")));
    let rule: String = rule.lines().flat_map(|line| [line.trim_start_matches("//"), "\n"]).collect();
    std::fs::write(folder.path("f.mon"), format!("{head}{rule}")).expect("a file");
    let (events, tested) = (folder.run(&format!("events f.mon {name}")), folder.run("test f.mon"));
    assert!(events.status == 0 && events.err.is_empty(), "{shown}\n{made}\n{events}");
    assert!(tested.status == 0, "{shown}\n{made}\n{tested}");
    made.out
}

/// The same, without its comments.
#[track_caller]
fn declarations(name: &str, log: &[u8]) -> String {
    let draft = draft(name, log);
    draft.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect::<Vec<_>>().join("\n")
}

#[test]
fn drafts_for_common_formats() {
    insta::glob!("logs/*", |path| {
        let name = path.file_name().expect("a name").to_string_lossy();
        insta::assert_snapshot!("draft", draft(&name, read(path).as_bytes()));
    });
}

#[test]
fn a_draft_takes_nearly_all_of_each_sample() {
    for name in shipped() {
        for path in ["clean", "faulty"].map(|kind| sample(&name, kind)) {
            let text = draft(path.rsplit('/').next().expect("a name"), read(&path).as_bytes());
            let counts = text.split_once("These events take ").expect("counts").1.split(' ').step_by(2).take(2);
            let counts: Vec<usize> = counts.map(|count| count.parse().expect("a count")).collect();
            assert!(counts[0] * 10 >= counts[1] * 7, "{text}");
        }
    }
}

#[test]
fn the_manual_shows_the_draft_as_it_is() {
    let page = read("docs/init.md");
    assert!(page.contains(&run(&format!("init {JOBS}")).out));
    assert!(page.contains(&read(JOBS).split_inclusive('\n').take(3).collect::<String>()));
}

#[test]
fn how_a_log_was_saved_makes_no_difference() {
    let log = read(JOBS);
    let utf16: Vec<u8> = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(log.as_bytes()).expect("memory");
    let texts =
        [log.replace('\n', "\r\n"), format!("\u{feff}{}", log.trim_end()), log.replace("INFO", "\x1b[32mINFO\x1b[0m")];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16, packed.finish().expect("memory")]) {
        assert_eq!(draft("a.log", &saved), draft("a.log", log.as_bytes()));
    }
    let table = read("tests/product/editor/logs/doors.csv");
    let titled = |title: &str| format!("{title}\n\n{table}");
    for saved in [table.replace(';', ","), table.replace(';', "\t"), titled("Doors, March"), titled("Doors;;;;")] {
        assert_eq!(declarations("a.txt", saved.as_bytes()), declarations("a.csv", table.as_bytes()));
    }
    let lines = read("tests/product/editor/logs/orders.jsonl");
    let array = format!("[\n{}\n]", lines.trim().replace('\n', ",\n").replace("{\"", "{\n\""));
    assert_eq!(declarations("a.json", array.as_bytes()), declarations("a.log", lines.as_bytes()));
}

#[test]
fn what_people_type_does_not_split_an_event() {
    let table = read("tests/product/editor/logs/doors.csv").replacen("close", "Close", 1) + "Total;;;;99\n";
    let text = declarations("a.csv", table.as_bytes());
    assert!(text.contains("prefix(time, door_no: int)") && text.ends_with("= { Action: i\"close\" }"), "{text}");
    let log = read(JOBS);
    assert_eq!(
        declarations("a.log", log.replacen("carol", "Mary Ann", 1).as_bytes()),
        declarations("a.log", log.as_bytes())
    );
}

#[test]
fn stamps_and_prefixes() {
    for (start, expected) in [
        ("2026/03/01 10:00:0# [error] 31#0: ", "\"%Y/%m/%d %H:%M:%S\"\nprefix(time, level, pid: int)"),
        ("13/03/2026 10:00:0#,250 ", "\"%d/%m/%Y %H:%M:%S,%f\"\nprefix(time) "),
        ("03/13/2026 01:00:0# PM [INFO ] ", "\"%m/%d/%Y %I:%M:%S %p\"\nprefix(time, level) "),
        ("[Sun Mar  1 10:00:0#.25 2026] ", "\"%a %b %e %H:%M:%S%.f %Y\"\nprefix(time) = \"[{time}] \""),
        ("I0301 10:00:0#.000001   77 sync.go:1#] ", "\"%m%d %H:%M:%S%.f\"\nprefix(time, pid: int, source)"),
        ("[    #.250000] ", "timestamps seconds\nprefix(time) "),
        ("177235920000# ", "timestamps millis\nprefix(time) "),
        ("4# 10:00:0#.5 ", "prefix(time, pid: int) = \"{pid} {time} \""),
        ("INFO:app.db:", "prefix(level, source) = \"{level}:{source}:\""),
        ("2026-03-01 10:00:0#,250 - app - INFO - ", "= \"{time} - {source} - {level} - \""),
    ] {
        let line = |n: u8| {
            format!(
                "{}disk {n} is full\n",
                start.replace("31#0", "31\0").replace('#', &n.to_string()).replace('\0', "#0")
            )
        };
        let text = declarations("a.log", (1..6).map(line).collect::<String>().as_bytes());
        assert!(text.contains(expected) && text.ends_with("(disk: int) = \"disk {disk} is full\""), "{start}\n{text}");
    }
}

/// What `events` shows of a log, with its draft.
#[track_caller]
fn events(name: &str, log: &str) -> String {
    let text = draft(name, log.as_bytes());
    Folder::with(&[(name, log.as_bytes()), ("f.mon", text.as_bytes())]).run(&format!("events f.mon {name}")).out
}

/// Six lines, in which `#` is the line's number.
fn numbered(line: &str) -> String {
    (1..7).map(|number| line.replace('#', &number.to_string()) + "\n").collect()
}

#[test]
fn every_part_of_a_stamp_is_read() {
    for (start, first) in [
        ("[11.24 09:10:0#]", "-11-24T09:10:01"),
        ("24.11. 09:10:0#", "-11-24T09:10:01"),
        ("3/25/2026 9:59:5# PM-0600", "2026-03-26T03:59:51"),
        ("2026-03-01 10:00:0#.250 +02:00", "2026-03-01T08:00:01.25"),
        ("2026-03-01 10:00:0# CET", "2026-03-01T09:00:01"),
        ("Sun Mar  1 10:00:0# CET 2026", "2026-03-01T09:00:01"),
        ("[2026-03-01][10:00:0#]", "2026-03-01T10:00:01"),
        ("Sunday, 1 March 2026 at 10:00:0#", "2026-03-01T10:00:01"),
        ("2026-03-01 10:00:0# Europe/Berlin", "2026-03-01T09:00:01"),
        ("2026年3月1日 10:00:0#", "2026-03-01T10:00:01"),
        ("260301 10000#", "2026-03-01T10:00:01"),
        ("2026-03-01-10.00.0#.250000", "2026-03-01T10:00:01.25"),
        ("20260301-10:00:0#:250", "2026-03-01T10:00:01.25"),
        ("01-Mar-26 10:00:0#", "2026-03-01T10:00:01"),
        // The first stamp is when the program started.
        ("2026-01-05T08:00:00Z 2026-03-01T10:00:0#Z", "2026-03-01T10:00:01"),
    ] {
        let shown = events("a.log", &numbered(&format!("{start} disk # is full")));
        assert!(shown.contains(first) && shown.contains("6 events"), "{start}\n{shown}");
    }
    for (header, row) in [
        ("day,clock,event", "2026-03-01,10:00:0#,up"),
        ("clock,event,day", "10:00:0#,up,1 Mar 2026"),
        ("day,clock,offset,event", "2026-03-01,12:00:0#,+02:00,up"),
        ("time,offset,event", "2026-03-01 12:00:0#,+0200,up"),
        ("created,changed,event", "2026-01-05T08:00:00Z,2026-03-01T10:00:0#Z,up"),
    ] {
        let shown = events("a.csv", &format!("{header}\n{}", numbered(row)));
        assert!(shown.contains("2026-03-01T10:00:01"), "{header}\n{shown}");
    }
    let changed = numbered("2026-03-01T10:00:0#Z disk # is full") + &numbered("2026/03/01 10:01:0# disk # is full");
    assert!(events("a.log", &changed).contains("12 events"));
}

#[test]
fn a_doubtful_stamp_is_never_silent() {
    let unpadded = ["5", "80", "120", "7", "450"].iter().zip(1..);
    let unpadded: String =
        unpadded.map(|(millis, n)| format!("2026-03-01 10:00:0{n}:{millis} disk {n} is full\n")).collect();
    let backwards: String = (1..7).map(|n| format!("2026-03-01 10:0{}:00 disk {n} is full\n", 9 - n)).collect();
    for (log, doubt) in [
        (unpadded, "`:5` is not read as a part of the stamp"),
        (numbered("1 mars 2026 10:00:0# disk # is full"), "`2026` is not read as a part of the stamp"),
        (numbered("2026.03.01 box Mar 1 10:00:0# disk # is full"), "`2026.03.01` is not read as a part of the stamp"),
        (numbered(r#"{"year": 2026, "time": "10:00:0#"}"#), "`year` holds dates or times too"),
        (numbered("100000000# node-7 plant 177235920# disk # is full"), "two numbers that can be read as a stamp"),
        (backwards, "5 of 6 stamps are earlier than the one before"),
        (numbered("2026-03-01 10:00:00 disk # is full"), "all records have the same stamp"),
        (numbered("2026-03-01 web1 10:00:0# disk # is full"), "`10:00:01` is not read as a part of the stamp"),
        (
            numbered(r#"{"sent": "2026-03-01T10:00:0#Z", "seen": "2026-03-01T10:01:0#Z"}"#),
            "`seen` holds dates or times too",
        ),
    ] {
        let made = Folder::with(&[("a.log", log.as_bytes())]).run("init a.log");
        assert!(made.status == 0 && made.err.contains(doubt) && made.out.contains(doubt), "{log}\n{made}");
    }
}

#[test]
fn formats_envelopes_and_fields() {
    let record = r#"{"ts": "2026-03-01T10:00:0#Z", "event": "up", "disk": #}"#;
    let span = r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "a#", "spanId": "b#", "name": "pay", "startTimeUnixNano": "177235920#000000000", "endTimeUnixNano": "177235920#500000000", "attributes": [{"key": "cart", "value": {"intValue": "1#0"}}]}]}]}]}"#;
    for (log, expected) in [
        (numbered(r#"ts=2026-03-01T10:00:0#Z msg="disk full" disk=#"#), "format logfmt"),
        (numbered(r#"2026-03-01T10:00:0#Z web1 {"event": "up", "disk": #}"#), "format json\nprefix(time, host) ="),
        (numbered(r#"2026-03-01T10:00:0#Z INFO msg=up disk=#"#), "format logfmt\nprefix(time, level) ="),
        (numbered(&format!("2026-03-01T10:00:0#.5Z stdout F {record}")), "envelope cri\nformat json\nprefix(time"),
        (numbered("2026-03-01T10:00:0#.5Z stderr F disk # is full"), "envelope cri\nprefix(time)\nevent"),
        (numbered(r#"2026-03-01T10:00:0#.5Z stdout F {"event": "up", "disk": #}"#), "format json\nprefix(time)\nevent"),
        (
            numbered(r#"{"log":"INFO disk # is full\n","stream":"stdout","time":"2026-03-01T10:00:0#Z"}"#),
            "envelope docker\nprefix(time, level)",
        ),
        (format!("{{\"Records\": [{}]}}", numbered(record).trim().replace('\n', ",")), "records \"Records[]\""),
        (format!("event,\" disk no \"\n{}", numbered("up,#")), "\"disk no\": "),
        (numbered(span), "= { name: \"pay\", phase: \"end\" }"),
        (
            numbered(r#"{"event": "up", "disks": [{"id": "d#"}], "tags": ["a"]}"#),
            "up(disks_id: list<str>, tags: list<str>)",
        ),
        (numbered(record) + r#"{"ts": "2026-03-01T10:00:09Z", "event": "up"}"#, "up(disk: int?)"),
        (numbered("disk # read took=0.# more") + "disk 7 read took=- more", "took: float?"),
        (
            numbered(r#"{"verb": "get", "stage": "In", "n": #}"#)
                + &numbered(r#"{"verb": "put", "stage": "Out", "n": #}"#),
            "put_out = { verb: \"put\", stage: \"Out\" }",
        ),
        (
            numbered(r#"{"name": "load", "n": #}"#) + &numbered(r#"{"name": "save", "n": #}"#),
            "save = { name: \"save\" }",
        ),
        (
            format!(
                "#separator \\x09\n#fields\tts\tuid\tport\n{}#close\tnow\n",
                numbered("177235920#.5\tC#x\t-") + "1772359209.5\tCx\t80\n"
            ),
            "record(uid, port: int?)",
        ),
        (
            numbered(r#"::1 - - [01/Mar/2026:10:00:0# +0000] "GET / HTTP/1.1" 200 - "-" "curl" id=a# rt=0.#"#),
            "agent, id, rt: float)",
        ),
    ] {
        let (text, shown) = (declarations("a.log", log.as_bytes()), events("a.log", &log));
        assert!(text.contains(expected) && shown.contains(" 0 skipped, 0 errors"), "{log}\n{text}\n{shown}");
    }
}

#[test]
fn text_with_as_many_commas_in_each_line_is_no_table() {
    for (log, is_table) in [
        (numbered("2026-03-01T10:00:0#Z INFO moved, x=#, y=#"), false),
        (numbered("2026-03-01T10:00:0#Z moved #,#,#"), false),
        (numbered("sent #, lost #, late #"), false),
        (format!("INFO starting, cold, alone\n{}", numbered("INFO moved, x=#, y=#")), false),
        (numbered("2026-03-01 10:00:0#,open,#"), true),
        (numbered("2026-03-01 10:00:0#, open, #"), true),
        (numbered("Sun Mar 1 10:00:0# 2026,open,#"), true),
        (numbered("Mary Ann,open,#"), true),
        (format!("door,action\n{}", numbered("gate #,open")), true),
    ] {
        let text = declarations("a.log", log.as_bytes());
        assert_eq!(text.contains("format csv"), is_table, "{log}\n{text}");
    }
}

#[test]
#[ignore = "needs tshark"]
fn a_capture_is_read_through_tshark() {
    let frame = b"\0\0\0\0\0\x02\0\0\0\0\0\x01\x08\0\x45\0\0\x1c\0\0\0\0\x40\x11\0\0\x7f\0\0\x01\x7f\0\0\x01\x9c\x40\x9c\x41\0\x08\0\0";
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let mut capture = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 0xffff, 1]);
    for second in 1_772_359_200..1_772_359_203 {
        capture.extend(words(&[second, 0, frame.len() as u32, frame.len() as u32]).iter().chain(frame));
    }
    let text = draft("a.bin", &capture);
    assert!(text.contains("take 3 of 3") && text.contains("event udp") && text.contains("udp_dstport: int"), "{text}");
}

/// The declarations for these messages, each of which comes six times.
#[track_caller]
fn grouped(lines: &[&str]) -> String {
    let log: String = lines.iter().map(|line| numbered(&format!("2026-03-01T10:00:00.#Z {line}"))).collect();
    assert!(events("a.log", &log).contains(" 0 skipped"), "{log}");
    declarations("a.log", log.as_bytes())
}

/// How many events they get.
#[track_caller]
fn count(lines: &[&str]) -> usize {
    grouped(lines).matches("\nevent ").count()
}

#[test]
fn objects_and_lists_are_values() {
    assert!(grouped(&["moved to=Point(x=#, y=2) fast"]).ends_with("\"moved to={to} fast\""));
    assert_eq!(count(&["got {'a': '}', 'n': #}", "got {'a': 'x'}", "got {Bob's #}"]), 1);
    assert_eq!(count(&["built [Site[east].Hall[#]] today", "built [Site[west]] today"]), 1);
    assert_eq!(count(&["woke []", "woke [#, 2]"]), 1);
    assert_eq!(count(&["queued: Backup(day=#)", "queued: Report(to='ann', copies=#)", "queued: Ping()"]), 1);
    assert_eq!(count(&["queued resize(#, 2)", "queued mail('ann')"]), 1);
    assert_eq!(count(&["asked[MX] by 10.0.0.#", "asked[TXT] by 10.0.0.#"]), 1);
    assert_eq!(count(&["calling open(#)", "calling close(#)"]), 2);
    assert_eq!(count(&["got answer(id=#)", "got fault(id=#)"]), 2);
    assert_eq!(count(&["Step(id=#) waits for input", "Step(id=#) has no more work"]), 2);
    assert_eq!(count(&["'east' pump is at #", "'west' pump is at #"]), 1);
    assert_eq!(count(&["write lane:# size:5", "write lane:any size:#"]), 1);
    assert_eq!(count(&["matching: a/#", "matching: $a/#"]), 1);
}

#[test]
fn text_from_elsewhere_is_one_value() {
    assert_eq!(count(&["cannot write to f#.txt: disk # is full", "cannot write to f#.txt: \"a\" is locked"]), 1);
    assert_eq!(count(&["took #ms query: select * from a", "took #ms query: update b set n = #"]), 1);
    let text =
        grouped(&["link # left because: no route to 10.0.0.# (age=#)", "link # left because: timed out (age=#)"]);
    assert!(text.ends_with("\"link {link} left because: {because} (age={age})\""), "{text}");
    assert_eq!(count(&["entering state idle for # turns", "entering state connected for # turns"]), 1);

    assert_eq!(count(&["took #ms query: BEGIN", "took #ms query: COMMIT"]), 2);
    assert_eq!(count(&["disk cache: # files are stale", "disk cache: room for # more"]), 2);
    assert_eq!(count(&["copy of disk #: started at #", "copy of disk #: finished with # faults"]), 2);
    assert_eq!(count(&["finished job #: rows=# pages=#", "finished job #: fault=E#"]), 2);
    let rests = ["hello from v#", "# bytes in", "bad key #", "bye after # turns"];
    assert_eq!(count(&rests.map(|rest| format!("call from line #: {rest}")).each_ref().map(String::as_str)), 4);
}

#[test]
fn words_that_take_turns_in_many_messages_are_values() {
    let crossed = |messages: &[&str], words: [&str; 2]| {
        let lines: Vec<String> = messages.iter().flat_map(|text| words.map(|word| text.replace('@', word))).collect();
        count(&lines.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let messages = ["the @ copy has # rows", "woke @ after # turns", "no room left, @ waits"];
    assert_eq!(crossed(&messages, ["primary", "replica"]), 3);
    assert_eq!(crossed(&messages[..2], ["primary", "replica"]), 4);
    for words in [["started", "finished"], ["request", "response"], ["SYN", "ACK"]] {
        assert_eq!(crossed(&["the @ copy has # rows", "woke @ after # turns", "saw @ twice"], words), 6, "{words:?}");
    }
    assert_eq!(crossed(&["@ #: nice to meet you", "@ #: how is it going", "@ #: see you soon"], ["say", "shout"]), 6);
    let lookups = ["looking up h#.org @", "no answer about h#.org @", "cached h#.org @"];
    assert_eq!(crossed(&lookups, ["MX", "TXT"]), 3);
    assert_eq!(crossed(&lookups, ["GET", "PUT"]), 6);
    assert_eq!(crossed(&["running t#.a@", "t#.a@ is late", "gave up t#.a@"], ["", " # retries"]), 3);
}

#[test]
fn kinds_are_told_apart_by_their_words() {
    assert_eq!(count(&["sent # bytes in 00:0#", "sent #000 bytes (#.0 KB) in <1 sec"]), 1);
    assert_eq!(count(&["peer 10.0.0.#:80 has left", "peer web#.example.org:80 has left"]), 1);
    assert_eq!(count(&["took # seconds to start the job", "took # seconds to clean the job"]), 2);
    assert_eq!(count(&["c# asks \"GET /a/#\"", "c# asks \"PUT /a/#\""]), 2);
    assert_eq!(count(&["found file #", "found file # (needs version #.1)"]), 1);
    assert_eq!(count(&["calls <function f at 0x#f>", "calls <bound method A.g of <A object at 0x#f>>"]), 1);
    assert_eq!(count(&["status installed git:amd64 2.#", "status installed tzdata:all 2.#"]), 1);
    assert_eq!(count(&["peer # >> data", "peer # << data"]), 2);
    assert_eq!(
        count(&["Panel: onOpen #", "Panel: onClose #", "Panel: onMove #", "Panel: onHide #", "Panel: onShow #"]),
        5
    );

    assert_eq!(count(&["cannot open f#.txt: no such file", "cannot open f#.txt: access is not allowed"]), 1);
    assert_eq!(count(&["nightly backup #: started", "nightly backup #: finished"]), 2);
    assert_eq!(count(&["order # now has status PAID", "order # now has status SHIPPED"]), 1);
    assert_eq!(count(&["door # is open", "door # is closed"]), 2);
    assert_eq!(count(&["lock # was taken (read)", "lock # was taken (write)"]), 1);
    assert_eq!(count(&["# [START] copy of the disk", "# [END] copy of the disk", "the disk is full"]), 3);
    assert_eq!(count(&["pump # has colour = red", "pump # has colour = blue"]), 1);
    assert_eq!(count(&["lease # ends Fri Mar 6", "lease # ends Wed Apr 1"]), 1);
    assert_eq!(count(&["gave ScanStep # to the next worker", "gave SortStep # to the next worker"]), 1);
    assert_eq!(count(&["got AskVote from #", "got GiveVote from #"]), 2);

    assert_eq!(count(&["[peer #] the link is slow", "the link is slow"]), 1);
    assert_eq!(count(&["link # is slow (rate(#) low)", "link # is slow"]), 1);
    assert_eq!(count(&["freed <_Job # idle>", "freed <_Job # busy now>"]), 1);

    let after = |head: &str, rests: &str| {
        let lines: Vec<String> = rests.split(',').map(|rest| format!("{head} {rest}")).collect();
        count(&lines.iter().map(String::as_str).collect::<Vec<_>>())
    };
    assert_eq!(after("peer # sets:", "depth = #,width = #,colour = red,speed = #,owner = ann,size = #"), 1);
    assert_eq!(after("asked: h#.org", "A UDP,A TCP,MX UDP,MX TCP,NS UDP,NS TCP"), 1);
    assert_eq!(after("pump #:", "started,stopped,paused,resumed,drained,primed"), 6);
    assert_eq!(after("pump #:", "no water,rate is #,valve # stuck,too hot,new filter #,lid ajar"), 6);

    let word = |n: u8| format!("{}{}", char::from(b'a' + n / 8), char::from(b'k' + n % 8));
    let log: String = (0..60).map(|n| format!("x{0} meets y{0}\n", word(n)).repeat(1 + usize::from(n == 59))).collect();
    let text = declarations("a.log", log.as_bytes());
    assert!(text.lines().count() == 60 && text.starts_with(&format!("event x{}", word(59))), "{text}");
}

#[test]
fn what_stands_around_a_message_does_not_split_its_event() {
    let messages = [
        "Opened valve 1 for the north tank",
        "Closing pump 2 until morning",
        "Pressure is low again",
        "Refilled tank 3 with fresh water",
        "Alarm 4 needs an answer",
        "Waiting on the operator",
    ];
    for (layout, prefix) in [
        ("@ INFO (THREAD) TEXT", "{time} {level} ({context}) "),
        ("@ INFO [UNIT[id=1]/THREAD] - TEXT", "{time} {level} [{context}] - "),
        ("[@: INFO/UNIT] TEXT", "[{time}: {context}] "),
        ("@ INFO UNIT: TEXT", "{time} {level} {source}: "),
        ("@ UNIT[7:0] info: TEXT", "{time} {program}[{pid}:{_}] {level}: "),
        ("@ web1 UNIT plant INFO TEXT", "{time} {host} {source} {source2} {level} "),
        ("@ INFO UNIT TEXT", "{time} {level} {source} "),
        ("@ | INFO | THREAD | UNIT | TEXT", "{time} | {level} | {context} | {source} | "),
        ("@ | INFO | TEXT | UNIT | THREAD", "{time} | {level} | "),
        ("[@] INFO:app:UNIT-1:TEXT", "[{time}] {level}:{source}:{source2}:"),
        ("@ DEBG TEXT", "{time} {level} "),
        // These start the message.
        ("@ INFO job 7: TEXT", "{time} {level} "),
        ("@ INFO file a.txt TEXT", "{time} {level} "),
    ] {
        let line = |n: usize| {
            let line = layout.replace('@', &format!("2026-03-01 10:00:{n:02}")).replace("TEXT", messages[n % 6]);
            line.replace("THREAD", ["main", "slow timer"][n / 6 % 2]).replace("UNIT", ["east", "west"][n / 12]) + "\n"
        };
        let text = declarations("a.log", (0..24).map(line).collect::<String>().as_bytes());
        assert!(
            text.contains(&format!("= \"{prefix}\"\n")) && text.matches("\nevent ").count() == 6,
            "{layout}\n{text}"
        );
    }
}

/// A log in which five messages in lower case each follow each of `headers`, where `@` is the stamp and `#` the second.
fn behind(headers: &[&str]) -> String {
    let messages = ["valve 1 is open", "pump 2 has stopped", "low pressure again", "no water in tank 3", "all is well"];
    let line = |n: usize| {
        let header = headers[n / 5 % headers.len()].replace('@', "2026-03-01 10:00:#");
        format!("{}{}\n", header.replace('#', &format!("{n:02}")), messages[n % 5])
    };
    (0..60).map(line).collect()
}

#[test]
fn headers_that_differ_from_line_to_line_stay_out_of_the_messages() {
    for (headers, field) in [
        (&["@ mac mail[7]: ", "@ mac Text Editor[144]: ", "@ mac kernel: "][..], "Text Editor"),
        (&["Mar  1 10:00:# box cron: ", "Mar  1 10:00:# box logd 1.4: "], "logd 1.4"),
        (&["@ mac mail[7]: ", "@ mac starter[1] (mail[7]): "], "starter"),
        (&["@ INFO Pumps: ", "@ INFO Job Runner: "], "Job Runner"),
        (&["@ I Scheduler: ", "@ W init     : "], "init"),
        (&["@ I/Scheduler( 7001): ", "@ W/init     (    1): "], "7001"),
        (&["@ - app - INFO - ", "@ - Job Runner - INFO - "], "Job Runner"),
        (&["@ <Info> <Pumps> ", "@ <Info> <Job Runner> "], "Job Runner"),
        (&["@ INFO east ", "@ INFO west "], "west"),
        (&["@ east - ", "@ west - ", "@ east [a b] ", "@ west [a b] "], "[a b]"),
        (&["@ app[web.1]: ", "@ edge[router]: "], "edge[router]"),
        (&["@ [7] LOG: ", "@ [8] ann shop ERROR: "], "ERROR"),
        (&["@ [Warning] ", "@ [System] "], "System"),
        (&["@|Pumps|7|", "@|Valves|8| "], "Valves"),
        (&["web1 pumps prod east 7 INFO @ ", "web2 valves prod west 8 WARN @ "], "valves"),
    ] {
        let log = behind(headers);
        let (text, shown) = (declarations("a.log", log.as_bytes()), events("a.log", &log));
        assert!(text.matches("\nevent ").count() == 5 && text.contains("\"all is well\""), "{headers:?}\n{text}");
        assert!(shown.contains(field) && shown.contains(" 0 skipped"), "{headers:?}\n{text}\n{shown}");
    }
}

#[test]
fn the_start_of_a_message_stays_out_of_the_prefix() {
    for headers in
        [["@ INFO sent ", "@ INFO received "], ["@ INFO tank east ", "@ INFO tank west "], ["@ INFO > ", "@ INFO "]]
    {
        let text = declarations("a.log", behind(&headers).as_bytes());
        assert!(text.contains("= \"{time} {level} \"\n"), "{headers:?}\n{text}");
    }
}

#[test]
fn a_count_since_1970_may_stand_late_in_the_header() {
    let log = behind(&["41# node-7 plant.hw status 17723592# 1 ", "52# gate2 plant fault 17723592# -1 "]);
    let made = Folder::with(&[("a.log", log.as_bytes())]).run("init a.log");
    assert!(made.err.contains("a bare number within the line") && made.out.matches("\nevent ").count() == 5, "{made}");
    assert!(events("a.log", &log).contains("2026-03-01T10:00:59"));
    // Here the words of the message stand before the number.
    let text = declarations("a.log", numbered("the courier took parcel 177235920# away").as_bytes());
    assert!(!text.contains("time"), "{text}");
}

#[test]
fn the_names_of_methods_keep_lines_apart() {
    let lines = ["Camera::start entered", "Camera::stop entered", "Lid::wake", "peer dead::beef is up"];
    let log = lines.map(|line| numbered(&format!("2026-03-01T10:00:0#Z INFO {line}"))).concat();
    let text = declarations("a.log", log.as_bytes());
    assert!(lines[..3].iter().all(|line| text.contains(&format!("= \"{line}\""))), "{text}");
    assert!(!text.contains("beef"), "{text}");
}

#[test]
fn loggers_belong_to_the_prefix() {
    let dotted =
        numbered("2026-03-01T10:00:0#Z INFO app: [#] up") + &numbered("2026-03-01T10:01:0#Z INFO app.db: [#] up");
    assert!(declarations("a.log", dotted.as_bytes()).contains("= \"{time} {level} {source}: \""));
    let barred =
        numbered("2026-03-01T10:00:0#Z|INFO|Db|Disk # is full") + &numbered("2026-03-01T10:01:0#Z|INFO|Db|Saw a | b");
    assert!(declarations("a.log", barred.as_bytes()).contains("= \"{time}|{level}|{source}|\""));
}

#[test]
fn fields_that_look_alike_are_named_by_the_words_beside_them() {
    for (line, fields) in [
        ("the sync is done, # added, #0 removed", "(added: int, removed: int)"),
        ("moved it from /a/# to /b/#", "(from_path, to_path)"),
        ("queue depth is # and limit is #0", "(depth: int, limit: int)"),
        ("all the keys loaded: #, keys expired: #0", "(loaded: int, expired: int)"),
        ("totals: sent # dropped #0", "(sent: int, dropped: int)"),
        ("the peer [10.0.0.#]:80 is at #%", "(peer, port: int, percent: int)"),
    ] {
        let text = declarations("a.log", numbered(&format!("2026-03-01T10:00:0#Z {line}")).as_bytes());
        assert!(text.contains(fields), "{line}\n{text}");
    }
}

#[test]
fn several_logs_get_a_source_each_and_a_rule_across_them() {
    let app = numbered("2026-03-01T10:00:0#.100Z request r#x started");
    let edge = numbered(r#"{"ts": "2026-03-01T10:00:0#.300Z", "event": "answered", "rid": "r#x"}"#);
    let (cut, local) = (edge.replace("r3x", "r9x"), app.replace('Z', ""));
    let files = [
        ("app.log", &app),
        ("edge.jsonl", &edge),
        ("cut.jsonl", &cut),
        ("local.log", &local),
        ("bare.log", &numbered("up #")),
    ];
    let folder = Folder::with(&files.map(|(name, text)| (name, text.as_bytes())));
    let made = folder.run("init app.log edge.jsonl");
    assert!(made.out.contains("`request` of app and `rid` of edge share 6 values") && made.err.is_empty(), "{made}");
    let (head, rule) = made.out.split_at(made.out.find("\n// rule ").expect("a rule"));
    std::fs::write(folder.path("f.mon"), head.to_string() + &rule.replace("//", "")).expect("a file");
    assert_eq!(folder.run("check f.mon app=app.log edge=edge.jsonl").status, 0);
    let missed = folder.run("check f.mon app=app.log edge=cut.jsonl");
    assert!(missed.status == 1 && missed.out.contains("r3x"), "{missed}");

    let alike = folder.run("init edge.jsonl cut.jsonl");
    assert!(alike.out.contains("event edge_answered") && alike.out.contains("event cut_answered"), "{alike}");
    assert!(folder.run("init local.log edge.jsonl").err.contains("--timezone"));
    folder.run("init app.log bare.log").assert_refused("none were found in bare.log");
}

#[test]
fn what_the_sample_cannot_settle_is_said() {
    let folder = Folder::with(&[
        ("dates.log", b"01/02/2026 10:00:00 door 1 opened\n01/02/2026 10:00:01 door 2 opened\n"),
        ("cut.jsonl", b"starting up\n{\"event\": \"a\"}\n{\"event\": \"b\"}\n{\"event\": \"a\"}\n{\"event\": \"c"),
        ("empty.log", b"\n \n"),
        ("core", b"\x7fELF\x02\x01\0\0\0\0\0\0"),
    ]);
    let dates = folder.run("init dates.log");
    assert!(dates.err.contains("check the line `timestamps`") && dates.out.contains("// Warning"), "{dates}");
    let cut = folder.run("init cut.jsonl");
    assert!(cut.err.contains("1 record cannot be read, the first at cut.jsonl:5"), "{cut}");
    folder.run("init empty.log").assert_refused("it is empty");
    folder.run("init core").assert_refused("it is no text");
    folder.run("init none.log").assert_refused("cannot read none.log");
}

/// Text from a log stays text, whatever it means in a template, a string or a terminal.
#[test]
fn any_text_gives_a_draft_that_reads_it() {
    let pieces: Vec<&[u8]> = b"{|}|{_}|{x:/|/}|\"|\"\"\"|'|\\|//| | | |\t|=|:|,|(|)|[|]|\x1b]0;x\x07|\xff|\xe2\x80\xae|\xc3\xa9|job|time|end|any|\
        msg|for|user|INFO|7|-3|1.5|99999999999999999999|2s|10:00:00|2026-02-30|a.b|\r|#|event x"
        .split(|&byte| byte == b'|')
        .collect();
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..crate::seeds(40) {
        let mut text = |most| {
            (0..random.usize(1..most)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect::<Vec<u8>>()
        };
        let (keys, heads) = ([text(3), text(3)], [text(6), text(6), text(6)]);
        let json = |bytes: &[u8]| serde_json::Value::from(String::from_utf8_lossy(bytes)).to_string();
        let cell = |bytes: &[u8]| format!("\"{}\"", String::from_utf8_lossy(bytes).replace('"', "\"\""));
        let mut log =
            if round % 4 == 3 { format!("message,{},{}\n", cell(&keys[0]), cell(&keys[1])).into() } else { Vec::new() };
        for line in 0..12 {
            let message = [&heads[line % 3][..], b"up ", &text(8)].concat();
            log.extend(match round % 4 {
                0 => [b"x", &message[..]].concat(),
                1 => {
                    [&keys[0][..], format!(" 2026-03-01 10:00:{line:02}").as_bytes(), &keys[1], b" ", &message].concat()
                }
                2 => format!("{{\"msg\": {}, {}: {}}}", json(&message), json(&keys[0]), json(&text(3))).into(),
                _ => format!("{},{},{line}", cell(&message), cell(&text(3))).into(),
            });
            log.push(b'\n');
        }
        draft(if round % 4 == 3 { "a.csv" } else { "a.log" }, &log);
    }
}
