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
    crate::monitors::shipped()
        .into_iter()
        .map(|name| (name.clone(), crate::monitors::sample(&name, "faulty")))
        .collect()
}

/// The text of an SVG or a page, an element a line.
fn texts(markup: &str) -> String {
    let body = markup.rsplit("</style>").next().unwrap_or_default();
    let texts = body.split('<').filter_map(|part| Some(part.split_once('>')?.1.trim())).filter(|text| !text.is_empty());
    let entities = [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&")];
    entities.iter().fold(texts.collect::<Vec<_>>().join("\n"), |text, (entity, c)| text.replace(entity, c))
}
