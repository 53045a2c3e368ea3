//! The examples in docs/scribble.md are true.

use super::tree;
use crate::read;

#[test]
fn the_manual_shows_what_its_examples_give() {
    let page = read("docs/scribble.md");
    let fenced = |language| page.split("```").filter_map(move |block| block.strip_prefix(language)).map(String::from);
    let [modules, rules, json, text] = ["scribble\n", "mon\n", "json\n", "text\n"].map(|it| Vec::from_iter(fenced(it)));
    let folder =
        tree(&[("Shop.scr", &modules[0]), ("Work.scr", &modules[1]), ("f.mon", &rules[0]), ("sale.trace", &json[0])]);
    assert_eq!(folder.run("test f.mon").status, 0);
    assert_eq!(folder.run("validate Work.scr").err.trim(), text[0].trim());
    assert_eq!(folder.run("simulate sale.trace").out.trim(), text[1].trim());
    assert_eq!(folder.run("simulate sale.trace --output json").out, json[1]);
    assert_eq!(folder.run("project Shop.scr").out, "Shop_Buyer.scr\nShop_Seller.scr\n");
}
