//! The library's manual shows the example crate, which has the tests.

use crate::read;

#[test]
fn the_manual_quotes_the_example_crate() {
    let files = ["build.rs", "rules/jobs.mon", "tests/monitors.rs"].map(|file| read(format!("tests/library/{file}")));
    let page = read("docs/library.md");
    let blocks: Vec<&str> =
        page.split("```").filter_map(|it| it.strip_prefix("rust\n").or(it.strip_prefix("mon\n"))).collect();
    assert_eq!(blocks.len(), 4);
    for block in blocks {
        assert!(files.iter().any(|file| file.contains(block)), "{block}");
    }
}
