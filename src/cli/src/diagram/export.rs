//! DOT and Mermaid, which lay the diagrams out themselves.

use std::fmt::{Result, Write};

use super::Panel;
use super::canvas::{Label, Tone, escaped};
use super::graph::{Graph, Node, Shape};
use super::sequence::{Item, Sequence};

fn colour(tone: Tone) -> &'static str {
    ["#1f2937", "#6b7280", "#166534", "#b91c1c"][tone as usize]
}

fn fill(tone: Tone) -> &'static str {
    ["#eef4fc", "#f9fafb", "#ecfdf3", "#fef2f2"][tone as usize]
}

/// Graphviz's HTML-like text, in which a backslash still starts an escape.
fn dot_text<'a>(labels: impl IntoIterator<Item = &'a Label>) -> String {
    let line = |(line, tone): (&String, Tone)| {
        format!(r#"<font color="{}">{}</font><br align="left"/>"#, colour(tone), escaped(&line.replace('\\', r"\\")))
    };
    labels.into_iter().flat_map(|label| label.lines.iter().map(|line| (line, label.tone))).map(line).collect()
}

fn dot_node(node: &Node) -> String {
    let style = match node.shape {
        Shape::Entry => return "shape=point, width=0.18".into(),
        Shape::Exit => return "shape=point, width=0.14, peripheries=2".into(),
        Shape::Class => "style=filled",
        Shape::AnyState => r#"style="rounded,filled,dashed""#,
        Shape::State => r#"style="rounded,filled""#,
        Shape::Accepting => r#"style="rounded,filled", peripheries=2"#,
    };
    let row = |section| format!(r#"<hr/><tr><td align="left">{}</td></tr>"#, dot_text(section));
    let (name, rows) = (dot_text([&node.name]), node.compartments().map(row).collect::<String>());
    let table = format!(r#"<table border="0"><tr><td><b>{name}</b></td></tr>{rows}</table>"#);
    format!(r#"{style}, fillcolor="{}", label=<{table}>"#, fill(node.name.tone))
}

pub fn dot(panels: &[Panel<Graph>], out: &mut String) -> Result {
    writeln!(out, "digraph {{\n  graph [fontname=monospace, fontsize=11, labeljust=l, color=\"#d1d5db\"]")?;
    writeln!(out, "  node [fontname=monospace, fontsize=11, shape=box]\n  edge [fontname=monospace, fontsize=11]")?;
    for (number, panel) in panels.iter().enumerate() {
        writeln!(out, "  subgraph cluster_{number} {{\n    label=<{}>", dot_text(&panel.heading(60)))?;
        for (at, node) in panel.body.nodes.iter().enumerate() {
            writeln!(out, "    n{number}_{at} [{}]", dot_node(node))?;
        }
        for arrow in &panel.body.arrows {
            write!(out, "    n{number}_{} -> n{number}_{} [color=\"{}\"", arrow.from, arrow.to, colour(arrow.tone()))?;
            if let text = dot_text(&arrow.labels)
                && !text.is_empty()
            {
                write!(out, r#", label=<<table border="0" cellpadding="4"><tr><td>{text}</td></tr></table>>"#)?;
            }
            if let Some([tail, head]) = &arrow.ends {
                write!(out, ", taillabel=\" {tail} \", headlabel=\" {head} \"")?;
            }
            writeln!(out, "{}]", if arrow.goes_both_ways { ", dir=both" } else { "" })?;
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}

/// Escapes text for Mermaid, which reads it as its own syntax, then as Markdown and as HTML. Entity codes survive all three.
fn coded(text: &str) -> String {
    let chars: Vec<char> = text.trim().chars().collect();
    let is_word = |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(char::is_ascii_alphanumeric);
    let code = |(at, &c): (usize, &char)| {
        let is_within_word = is_word(at.checked_sub(1)) && is_word(Some(at + 1));
        // `direction LR` is a statement wherever it stands.
        let ends_keyword =
            c == ' ' && chars[..at].iter().rev().take(9).map(char::to_ascii_lowercase).eq("noitcerid".chars());
        let is_link = matches!(c, '(' | '[') && at > 0 && matches!(chars[at - 1], ']' | '[');
        if c.is_alphanumeric()
            || " ,=/?!'()[]|".contains(c) && !ends_keyword && !is_link
            || "_.".contains(c) && is_within_word
        {
            c.to_string()
        } else {
            format!("#{};", c as u32)
        }
    };
    chars.iter().enumerate().map(code).collect()
}

fn mermaid_text<'a>(labels: impl IntoIterator<Item = &'a Label>) -> String {
    labels.into_iter().flat_map(|label| &label.lines).map(|line| coded(line)).collect::<Vec<_>>().join("<br/>")
}

pub fn mermaid_states(panels: &[Panel<Graph>], out: &mut String) -> Result {
    writeln!(out, "stateDiagram-v2")?;
    let mut bad = Vec::new();
    for (number, Panel { title, caption, body: graph, .. }) in panels.iter().enumerate() {
        let name = |at: usize| match graph.nodes[at].shape {
            Shape::Entry | Shape::Exit => "[*]".into(),
            _ => format!("s{number}_{at}"),
        };
        let heading = if panels.iter().filter(|other| other.title == *title).count() > 1 { caption } else { "" };
        let heading = mermaid_text([&Label::code([format!("{title} {heading}")], 10_000)]);
        writeln!(out, "  state \"{heading}\" as p{number} {{")?;
        for (at, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.name.lines.is_empty()) {
            let mark = if node.shape == Shape::Accepting { " ✓" } else { "" };
            writeln!(out, "    state \"{}{mark}\" as {}", mermaid_text([&node.name]), name(at))?;
            node.compartments().try_for_each(|section| writeln!(out, "    {}: {}", name(at), mermaid_text(section)))?;
            bad.extend((node.name.tone == Tone::Bad).then(|| name(at)));
        }
        for arrow in &graph.arrows {
            let text = mermaid_text(&arrow.labels);
            let colon = if text.is_empty() { "" } else { ": " };
            writeln!(out, "    {} --> {}{colon}{text}", name(arrow.from), name(arrow.to))?;
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "  classDef bad fill:{},stroke:{}", fill(Tone::Bad), colour(Tone::Bad))?;
    bad.iter().try_for_each(|state| writeln!(out, "  class {state} bad"))
}

pub fn mermaid_classes(panels: &[Panel<Graph>], out: &mut String) -> Result {
    writeln!(out, "classDiagram")?;
    for (number, Panel { body: graph, .. }) in panels.iter().enumerate() {
        for (at, node) in graph.nodes.iter().enumerate() {
            writeln!(out, "  class c{number}_{at}[\"{}\"] {{", mermaid_text([&node.name]))?;
            for (section, labels) in node.sections.iter().enumerate() {
                for member in
                    labels.iter().map(|label| label.lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" "))
                {
                    // Parentheses are what tells Mermaid an operation from an attribute.
                    let coded = |text: &str| coded(text).replace('(', "#40;").replace(')', "#41;");
                    match member.strip_suffix(')').and_then(|call| call.split_once('(')).filter(|_| section > 0) {
                        Some((name, parameters)) => writeln!(out, "    {}({})", coded(name), coded(parameters))?,
                        None => writeln!(out, "    {}", coded(&member))?,
                    }
                }
            }
            writeln!(out, "  }}")?;
        }
        for arrow in &graph.arrows {
            let ([tail, head], text) = (arrow.ends.clone().unwrap_or_default(), mermaid_text(&arrow.labels));
            let line = if arrow.goes_both_ways { "<-->" } else { "-->" };
            // A relation's label ends at a semicolon, even that of an entity code.
            let text = text.replace("#58;", "").replace("#95;", "_").replace("#46;", ".");
            writeln!(out, "  c{number}_{} \"{tail}\" {line} \"{head}\" c{number}_{} : {text}", arrow.from, arrow.to)?;
        }
    }
    Ok(())
}

/// Several diagrams become one, with a note between them.
pub fn mermaid_sequence(panels: &[Panel<Sequence>], out: &mut String) -> Result {
    let mut all = Sequence::default();
    let mut numbers =
        |panel: &Panel<Sequence>| panel.body.lifelines.iter().map(|name| all.lifeline(name.clone())).collect();
    let numbers: Vec<Vec<usize>> = panels.iter().map(&mut numbers).collect();
    if all.lifelines.is_empty() {
        all.lifeline(super::parties::NOBODY.into());
    }
    writeln!(out, "sequenceDiagram")?;
    for (at, name) in all.lifelines.iter().enumerate() {
        writeln!(out, "  participant p{at} as {}", mermaid_text([&Label::new(name)]))?;
    }
    let across = if all.lifelines.len() > 1 { format!("p0,p{}", all.lifelines.len() - 1) } else { "p0".into() };
    for (panel, lifelines) in panels.iter().zip(&numbers) {
        writeln!(out, "  Note over {across}: {}", mermaid_text([&Label::new(&panel.title)]))?;
        Messages { lifelines, across: &across, out }.write(&panel.body.items, "  ")?;
    }
    Ok(())
}

struct Messages<'a> {
    lifelines: &'a [usize],
    across: &'a str,
    out: &'a mut String,
}

impl Messages<'_> {
    fn write(&mut self, items: &[Item], indent: &str) -> Result {
        let (mut margin, deeper) = (String::new(), format!("{indent}  "));
        for item in items {
            let mut text = |label| std::mem::take(&mut margin) + &mermaid_text([label]).replace("#58; ", ": ");
            match item {
                Item::Message { from, to, label } => {
                    writeln!(
                        self.out,
                        "{indent}p{}->>p{}: {}",
                        self.lifelines[*from],
                        self.lifelines[*to],
                        text(label)
                    )?;
                }
                Item::Action { at, label } => {
                    writeln!(self.out, "{indent}Note over p{}: {}", self.lifelines[*at], text(label))?
                }
                Item::Note(label) => writeln!(self.out, "{indent}Note over {}: {}", self.across, text(label))?,
                Item::Reference(label) => writeln!(self.out, "{indent}Note over {}: ref {}", self.across, text(label))?,
                Item::Margin(label) => margin = mermaid_text([label]) + " · ",
                Item::Fragment(fragment) => {
                    for (at, (guard, items)) in fragment.operands.iter().enumerate() {
                        // Mermaid puts its own brackets around a guard.
                        let bare = mermaid_text([guard]);
                        let bare = bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or("");
                        let start = match (fragment.operator, at) {
                            ("par", 1..) => format!("and {bare}"),
                            (_, 1..) => format!("else {bare}"),
                            // Mermaid lacks these operators, so each becomes a tinted rectangle with a note.
                            (operator @ ("neg" | "assert" | "seq"), _) => {
                                let tint =
                                    ["243, 244, 246", "", "220, 252, 231", "254, 226, 226"][fragment.tone() as usize];
                                let note = format!("Note over {}: {operator} {}", self.across, mermaid_text([guard]));
                                format!("rect rgb({tint})\n{deeper}{note}")
                            }
                            (operator, _) => format!("{operator} {bare}"),
                        };
                        writeln!(self.out, "{indent}{}", start.trim_end())?;
                        self.write(items, &deeper)?;
                    }
                    writeln!(self.out, "{indent}end")?;
                }
            }
        }
        Ok(())
    }
}
