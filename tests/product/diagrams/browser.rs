//! What a real browser makes of the pictures and the pages.

use std::process::Command;

use super::{MARKUP, shipped};
use crate::{Folder, read, run};

/// Lists the texts of each diagram that overlap or are cut off, and says whether the page is too wide.
const LAYOUT: &str = r#"
    const faults = document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : [];
    for (const svg of document.querySelectorAll("svg.diagram")) {
        const all = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
        texts.forEach(([text, a], at) => {
            if (a.left < all.left || a.right > all.right || a.top < all.top || a.bottom > all.bottom) faults.push(text);
            for (const [other, b] of texts.slice(0, at)) {
                const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
                if (across > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1) faults.push(text + " / " + other);
            }
        });
    }
    const tags = [...new Set([...document.querySelectorAll("body *")].map(element => element.localName))];
    return { faults, tags, diagrams: document.querySelectorAll("svg.diagram").length, text: document.body.textContent, title: document.title };
"#;

/// Opens `html` with `script` at its end, and returns what that returns. The page's own ban on scripts is lifted, so
/// that one from a trace would run too.
fn evaluate(html: &str, script: &str) -> serde_json::Value {
    let report = r#"result => { document.body.textContent = "RESULT" + encodeURIComponent(JSON.stringify(result)) + "RESULT"; }"#;
    let script = format!("<script>(async () => {{ {script} }})().catch(String).then({report})</script>");
    let page = html.replace("Content-Security-Policy", "none") + &script;
    let folder = Folder::with(&[("page.html", page.as_bytes())]);
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    chromium.args([
        "--disable-component-update",
        "--disable-sync",
        "--window-size=1280,900",
        "--virtual-time-budget=60000",
    ]);
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder.path("page.html").metadata().expect("a file")) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let output = chromium.arg("--dump-dom").arg(folder.path("page.html")).output().expect("chromium runs");
    let dom = String::from_utf8_lossy(&output.stdout);
    let coded = dom.split_once("<body>RESULT").and_then(|(_, rest)| rest.split("RESULT</body>").next());
    let mut parts =
        coded.unwrap_or_else(|| panic!("no result: {}", String::from_utf8_lossy(&output.stderr))).split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        bytes.extend([u8::from_str_radix(&part[..2], 16).expect("a byte")].iter().chain(&part.as_bytes()[2..]));
    }
    serde_json::from_slice(&bytes).expect("JSON")
}

/// A folder with rules and a trace, whose texts are markup wherever they can be.
pub fn with_markup() -> Folder {
    let string = MARKUP.replace('\\', "\\\\").replace('"', "\\\"");
    let rules = format!(
        "event said(who, text) from Person(who) to Room = \"{{who}} said: {{text}}\"\n\
         /// {MARKUP}\nrule quiet per who {{ never said(text) if text != \"direction LR {string}\" }}\n\
         rule counted {{ var last: str = \"{string}\" on said(text) {{ last = text; fail \"{{text}} {string}\" }} }}"
    );
    let trace =
        format!("<i>{MARKUP} said: {MARKUP}\n<script>document.title=1</script> said: 你好，世界 {}\n", "w".repeat(900));
    Folder::with(&[("f.mon", rules.as_bytes()), ("<u>t.log", trace.as_bytes())])
}

/// The arguments of `draw` for every picture of what ships.
pub fn pictures() -> Vec<String> {
    let files = ["mon", "scr"].iter().flat_map(|ending| {
        let files = std::fs::read_dir("monitors").expect("the monitors").flatten().map(|file| file.path());
        files.filter(move |file| file.extension().is_some_and(|own| own == *ending))
    });
    let kinds = |file: std::path::PathBuf| {
        ["automaton", "sequence", "class"].map(|kind| format!("{} --as {kind}", file.display()))
    };
    let traces = shipped().into_iter().map(|(name, trace)| format!("{name} --as sequence --trace {trace}"));
    files.flat_map(kinds).chain(traces).collect()
}

/// Those pictures, and those of [`with_markup`], where the format can hold them.
pub fn all_drawn(format: &str) -> Vec<String> {
    let (folder, fits) = (with_markup(), |line: &String| format != "dot" || !line.contains("sequence"));
    let marked =
        ["automaton", "sequence", "class", "sequence --trace <u>t.log"].map(|kind| format!("f.mon --as {kind}"));
    let command = |line: &String| format!("draw {line} --output {format}");
    let runs = pictures().into_iter().filter(fits).map(|line| run(&command(&line)));
    let runs = runs.chain(marked.iter().filter(|line| fits(line)).map(|line| folder.run(&command(line))));
    runs.map(|drawn| if drawn.status == 0 { drawn.out } else { panic!("{drawn}") }).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn no_label_of_a_shipped_picture_overlaps_or_is_cut_off() {
    let drawn = all_drawn("svg");
    let html = format!("<!DOCTYPE html><meta charset=utf-8><style>svg {{ max-width: 100% }}</style>{}", drawn.concat());
    let seen = evaluate(&html, LAYOUT);
    assert_eq!((&seen["faults"], &seen["diagrams"]), (&serde_json::json!([]), &drawn.len().into()));
    assert_eq!(seen["tags"], serde_json::json!(["svg", "title", "style", "rect", "g", "text", "path", "script"]));
}

#[test]
#[ignore = "needs Chromium"]
fn markup_in_a_trace_or_a_rule_stays_text_in_the_page() {
    let folder = with_markup();
    assert_eq!(folder.run("check f.mon <u>t.log --report r.html").status, 1);
    let html = read(folder.path("r.html"));
    assert!(!html.contains(['\u{202e}', '\u{7}']) && !html.contains("<script"));
    let seen = evaluate(&html, LAYOUT);
    assert_eq!(
        (&seen["faults"], &seen["diagrams"], &seen["title"]),
        (&serde_json::json!([]), &6.into(), &"f.mon on <u>t.log".into())
    );
    assert!(["img", "b", "i", "u"].iter().all(|&tag| !seen["tags"].as_array().expect("tags").contains(&tag.into())));
    assert!(
        seen["text"]
            .as_str()
            .expect("text")
            .contains(&MARKUP.replace('\u{202e}', "\\u{202e}").replace('\u{7}', "\\u{7}"))
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_pages_of_the_shipped_monitors_are_laid_out_well() {
    let folder = Folder::with(&[]);
    let page = |(name, trace): (String, String)| {
        assert_eq!(run(&format!("check {name} {trace} --report {}", folder.path("r.html").display())).status, 1);
        read(folder.path("r.html"))
    };
    let mut pages: String = shipped().into_iter().map(page).collect();
    let model = Folder::with(&[("f.mon", super::page::LAMPS.as_bytes())]);
    for command in ["explore f.mon", "interactions f.mon"] {
        assert_eq!(model.run(&format!("{command} --report r.html")).status, 1);
        pages += &read(model.path("r.html"));
    }
    let seen = evaluate(&pages, LAYOUT);
    assert_eq!(seen["faults"], serde_json::json!([]));
    assert!(seen["diagrams"].as_u64() > Some(60));
}

#[test]
#[ignore = "needs Chromium and Mermaid"]
fn mermaid_renders_what_is_written_for_it() {
    let library = std::path::absolute("target/pictures/node_modules/mermaid/dist/mermaid.min.js").expect("a path");
    assert!(library.is_file(), ".ci/pictures installs Mermaid");
    let sources = serde_json::json!(all_drawn("mermaid")).to_string().replace('<', "\\u003c");
    let script = format!(
        r#"const faults = [], all = document.createElement("div");
        for (const [at, source] of {sources}.entries()) {{
            await mermaid.render("d" + at, source).then(({{ svg }}) => all.innerHTML += svg, error => faults.push(source + error));
        }}
        all.querySelectorAll("style").forEach(style => style.remove());
        return {{ faults, injected: all.querySelectorAll("img, b, i, u, em, script").length, text: all.textContent }};"#
    );
    let html =
        format!("<!DOCTYPE html><meta charset=utf-8><script src=\"file://{}\"></script><body>", library.display());
    let seen = evaluate(&html, &script);
    assert_eq!((&seen["faults"], &seen["injected"]), (&serde_json::json!([]), &0.into()), "{seen:.2000}");
    let text = seen["text"].as_str().expect("text");
    assert!(
        ["onerror=document.title=1></text>", "AC.client == client", "members: map<int, set<int>>"]
            .iter()
            .all(|part| text.contains(part))
    );
    assert!(!text.contains("#40;") && !text.contains("#58;"), "an entity code shows");
}
