//! `draw`, `--report` and the pages that show them.

mod browser;
mod draw;
mod expressions;
mod page;

/// Text that would be markup in HTML, SVG, DOT and Mermaid, and a code that a terminal would act on.
const MARKUP: &str =
    "<img src=x onerror=document.title=1></text></svg><b>&amp;\\N\"; end --> #35; %% `*_ \u{202e}\u{7}";

/// The names of the monitors that ship, each with its faulty sample.
fn shipped() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for folder in std::fs::read_dir("monitors/samples").expect("the samples").flatten() {
        let files = std::fs::read_dir(folder.path()).into_iter().flatten().flatten().map(|file| file.path());
        let faulty = files.filter(|file| file.file_stem().is_some_and(|stem| stem == "faulty"));
        found.extend(faulty.map(|file| (folder.file_name().to_string_lossy().into(), file.to_string_lossy().into())));
    }
    found.sort();
    assert!(found.len() >= 10);
    found
}

/// The text of an SVG or a page, an element a line.
fn texts(markup: &str) -> String {
    let body = markup.rsplit("</style>").next().unwrap_or_default();
    let texts = body.split('<').filter_map(|part| Some(part.split_once('>')?.1.trim())).filter(|text| !text.is_empty());
    let entities = [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&")];
    entities.iter().fold(texts.collect::<Vec<_>>().join("\n"), |text, (entity, c)| text.replace(entity, c))
}
